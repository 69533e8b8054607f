"""Settings plus named arrays that learn from batches and score them."""
