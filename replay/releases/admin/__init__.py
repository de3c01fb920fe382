from replay.releases.admin import releases  # noqa: F401
