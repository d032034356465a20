"""Fits and searches that use what the user knows: categories, known parts, shapes and losses."""
