"""Handing items to the user's checks, storing what they find, and saying how far to trust it."""
