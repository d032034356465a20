"""The search while readings repeat: a network of cells, and a watch for changes."""
