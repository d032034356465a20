"""Noise families, least squares, and the uncertainty of a fit."""
