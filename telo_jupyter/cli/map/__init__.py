"""`jupyter telo map`: a batch from file to file, a chunk of rows at a time."""
