"""The loops that join readers, models and outputs."""
