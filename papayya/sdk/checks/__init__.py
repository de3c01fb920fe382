"""The user's own checks and judges, which run in the user's processes on recorded items."""
