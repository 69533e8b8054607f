"""Naive Bayes over hashed features, numbers, or both."""
