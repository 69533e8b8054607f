"""What a row's tokens hash to, and the features derived from them."""
