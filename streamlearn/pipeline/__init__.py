"""A model together with the layout of its input, and the file that holds both."""
