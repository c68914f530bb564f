"""DeviceArray, which acts like a NumPy array so that one program runs with or without a GPU."""
