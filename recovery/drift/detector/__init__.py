"""Change detection, one item at a time. It does no I/O, and all of its state can be stored as JSON."""
