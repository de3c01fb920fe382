"""Running a sealed run again, and judging whether a new one recovers from it."""
