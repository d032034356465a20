"""What becomes of a child: its canonical form, its fit, and perhaps a place in the elite."""
