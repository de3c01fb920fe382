"""Running an approved payload repair inside an agent."""
