"""`papayya.instrument()`: model calls and tools are recorded with no decorator. No library is imported from here."""
