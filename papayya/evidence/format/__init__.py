"""A sealed run's files: their layout, their ids, and reading them."""
