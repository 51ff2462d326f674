"""The choices that a schema offers, and how likely a model was to write each."""
