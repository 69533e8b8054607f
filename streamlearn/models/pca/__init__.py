"""Principal components: exact from the covariance, or by randomized passes over wide rows."""
