"""From documents to a checked program. Nothing here runs a resource."""
