"""Solving for one node of a good formula on many rows at once, where breeding climbs too slowly."""
