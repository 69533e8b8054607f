"""`--model deep`: a small network that corrects the default learner and its factors. See docs/choosing.md."""
