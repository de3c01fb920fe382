from papayya.console.admin import agents, people  # noqa: F401
