"""Checking a sealed run, and finding the earliest boundary that failed."""
