"""Sealed runs: read, seal, audit, preserve and replay them. Nothing here needs a server."""
