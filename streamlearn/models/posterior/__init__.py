"""The default learner: a Gaussian belief about each weight, with a prior and a memory that each group learns."""
