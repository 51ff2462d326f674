"""Making and editing pictures."""
