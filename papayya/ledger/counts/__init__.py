"""Exact counts of the items that meet each condition on a step."""
