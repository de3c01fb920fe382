"""Sealed runs that the server keeps, and their audits."""
