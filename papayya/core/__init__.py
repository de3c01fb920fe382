"""Rules that the SDK and the server share. Pure: no I/O, and only the standard library."""
