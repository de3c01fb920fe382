"""Releases: all-or-nothing re-drives of a preview, and their diffs."""
