"""What `--where` takes: terms about an item, joined by and, or and not."""
