"""Reads Vowpal Wabbit's binary models."""
