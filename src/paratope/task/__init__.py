"""What a search is asked to do."""
