"""Alerts: an outbox, and the webhooks and email addresses that it is sent to."""
