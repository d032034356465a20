"""Fitting the constants of a formula: the one solver, its starts, and the errors of a fit."""
