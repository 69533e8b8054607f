"""Files that appear whole or not at all, and the model format."""
