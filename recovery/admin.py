from recovery.checks import admin as checks  # noqa: F401
from recovery.cohorts import admin as cohorts  # noqa: F401
from recovery.triage import admin as triage  # noqa: F401
