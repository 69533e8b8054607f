"""Update rules for one weight, or for a vector of them."""
