"""The local model for costly trials, measured constraints and context: Gaussian processes."""
