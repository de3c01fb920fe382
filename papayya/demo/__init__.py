"""`papayya demo`: an agent, its input, and an incident told with the real commands."""
