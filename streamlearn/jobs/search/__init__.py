"""The search for crosses: a sample of a model's errors, a screen of every pair on it, and trials of the best."""
