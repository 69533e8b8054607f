"""Runs a Vowpal Wabbit command line: its flags, its forms of labels and predictions, and its passes."""
