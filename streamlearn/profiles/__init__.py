"""What a model remembers of each column, and the checks that name a broken column or one that leaks the label."""
