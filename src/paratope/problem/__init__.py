"""What is asked: the rows, the form, the settings and the constraints, as plain data."""
