"""The differential equations behind a time series."""
