"""The models that `train` builds: linear ones and factorization machines, learned by gradient descent."""
