"""The local model for readings that repeat until the landscape changes: the immune network."""
