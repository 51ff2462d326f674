"""Tab completion, from the kernel."""
