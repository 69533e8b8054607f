"""k nearest neighbors, over rows that stay on disk."""
