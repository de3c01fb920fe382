"""Django's PostgreSQL backend, with Papayya's settings, directly or behind PgBouncer."""
