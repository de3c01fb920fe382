"""Ways in for what a team has already: OpenTelemetry, and the published client. Each adapts onto `ledger.ingest`."""
