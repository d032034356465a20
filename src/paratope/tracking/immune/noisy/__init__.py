"""The local model for readings that never repeat, because of noise or of constant drift."""
