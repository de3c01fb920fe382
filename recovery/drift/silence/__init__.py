"""Noticing that an agent, or one of its large tenants, has stopped sending items or sends far fewer."""
