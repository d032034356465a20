"""What follows from a fit: derived quantities, unknowns, intervals, comparisons and checks."""
