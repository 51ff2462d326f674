"""From `sources` to documents, and from a document to its passages."""
