"""Reading tables and units."""
