"""The pieces of a result's view, which its live form and its saved form share."""
