"""From OTLP to records: `wire` decodes, `steps` reads a span, `traces` makes a record, and `receiving` stores it."""
