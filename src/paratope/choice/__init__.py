"""From candidate formulas to a front, and the one that is chosen."""
