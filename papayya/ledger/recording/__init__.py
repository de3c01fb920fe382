"""Storing records, and the rows that are derived from them."""
