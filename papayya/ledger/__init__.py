"""Projects, keys, agents, runs, items and steps, and the ways in which they are written."""
