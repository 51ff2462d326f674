"""Scoring candidates side by side on the rows of a table."""
