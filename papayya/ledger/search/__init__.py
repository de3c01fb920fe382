"""Selecting items by what they say: their documents, and expressions as queries over them."""
