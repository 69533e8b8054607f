"""Figures accumulated over predictions."""
