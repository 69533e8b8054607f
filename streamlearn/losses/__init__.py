"""What a gradient model minimizes, and how its scores become predictions."""
