"""A request that was answered once is answered from a file."""
