"""An evaluation, while it runs and when it has ended."""
