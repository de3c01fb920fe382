"""Change detection as a fold over items. It does no I/O, and all that it remembers is JSON."""
