"""Running Papayya for a team: readiness, metrics, backups, copying SQLite to PostgreSQL, and purging."""
