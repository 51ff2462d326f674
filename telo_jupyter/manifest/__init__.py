"""Manifest text to documents with positions, and the expressions in them. Nothing here has state."""
