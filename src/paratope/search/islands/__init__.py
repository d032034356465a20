"""Where the search happens: islands, the view that each has, and their turns of work."""
