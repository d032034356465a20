"""The default tracker: one search for readings that repeat, and one for those that do not."""
