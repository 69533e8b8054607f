"""What a label means: targets, classes, decisions, and the order that labels come in."""
