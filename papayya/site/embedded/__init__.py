"""`papayya up`: the whole server in one process."""
