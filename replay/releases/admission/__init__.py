"""Planning a release, and admitting it whole or not at all."""
