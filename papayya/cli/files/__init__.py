"""The files that people have, read as rows: `source` gives bytes, `reader` rows, and `checking` batches to send."""
