"""`Ai.Fallback`: a model that passes a request on when one fails or is not sure."""
