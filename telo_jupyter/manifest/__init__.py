"""Manifest text to documents with positions, and the expressions in them. It keeps no state."""
