"""What a program in another language needs to score an export, and to check that it does. See docs/export.md."""
