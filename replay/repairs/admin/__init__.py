from replay.repairs.admin import incidents, integrations, proposals  # noqa: F401
