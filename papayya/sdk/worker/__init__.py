"""`papayya worker`: re-drives that run inside the user's own application."""
