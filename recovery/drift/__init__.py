"""Drift: baselines that arm themselves, scans, and the episodes that they open."""
