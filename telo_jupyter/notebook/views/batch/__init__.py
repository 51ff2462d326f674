"""A batch, while it runs and when it has ended."""
