"""Incidents, their evidence, and repairs that are proved on it."""
