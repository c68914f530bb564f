"""Which device a call runs on, within what limits, and how it is recorded."""
