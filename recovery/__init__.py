"""Selecting items: cohorts, previews, probes and triage."""
