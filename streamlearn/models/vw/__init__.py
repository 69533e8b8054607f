"""A model that was imported from Vowpal Wabbit, which scores and learns by VW's rules."""
