"""The overview, and the figures and charts that an agent's page shares with it."""
