"""Watching an agent's calls, and turning them into an item's record."""
