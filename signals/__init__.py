"""What people said about items."""
