"""Linear, quadratic and regularized discriminant analysis, and regression on class indicators."""
