"""Selecting items, saving the selection as a preview, and pulling it as fixtures."""
