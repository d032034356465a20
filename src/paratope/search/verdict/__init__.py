"""From the elite to a front of tidy formulas, and the one that is chosen."""
