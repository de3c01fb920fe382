"""Running Papayya for a team: readiness, metrics, backups, moving house and purging."""
