"""Linear models and factorization machines that keep only what scoring takes."""
