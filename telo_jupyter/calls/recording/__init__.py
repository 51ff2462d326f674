"""Recording wraps the model contract: a request that was answered once is answered from a file."""
