"""Turns annotated Python functions into cached machine code."""
