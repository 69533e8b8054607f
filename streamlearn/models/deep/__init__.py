"""`--model deep`: a small network that corrects the default learner and its factors. docs/deep.md describes it."""
