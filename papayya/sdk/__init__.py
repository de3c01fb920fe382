"""What runs in the user's process. It needs only the standard library."""
