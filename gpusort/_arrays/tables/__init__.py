"""Reads tables as the buffers that their libraries hold, and builds the same kind of table again.

`column.py` and `table.py` define the interfaces, and `reading.py` chooses the reader. A reader is
imported only when one of its library's objects arrives.
"""
