"""Scores requests of a few rows each, as a bidder makes them."""
