"""The `papayya` command. It talks HTTP, except for `up`, `demo` and `manage`."""
