from papayya.console.admin import agents, drift, items, people, recovery  # noqa: F401
