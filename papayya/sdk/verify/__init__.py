"""Proving a fix on fixtures, offline."""
