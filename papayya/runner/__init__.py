"""Hands queued items to executors under leases, and records their results."""
