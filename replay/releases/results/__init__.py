"""What a release did, and getting its results back into the user's application."""
