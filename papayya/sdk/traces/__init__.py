"""From OpenTelemetry spans to records. The server reads every trace with it, and `papayya import` previews with it."""
