"""The pass behind `evaluate`: where predictions come from, and how they are matched with labels."""
