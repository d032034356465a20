"""Readings that follow the trials late: suspecting it, measuring it, and undoing it."""
