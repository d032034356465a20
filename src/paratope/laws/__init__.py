"""The catalogue of named laws, and what the rows suggest for their constants."""
