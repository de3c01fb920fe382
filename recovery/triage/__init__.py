"""The items that need a person, and what that person can do about them."""
