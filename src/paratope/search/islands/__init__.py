"""Where the search happens: islands, the slant that each sees, and their turns of work."""
