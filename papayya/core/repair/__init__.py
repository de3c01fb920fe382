"""Payload repair, on shapes alone: what changed, where each value went, and whether a repair brings it back."""
