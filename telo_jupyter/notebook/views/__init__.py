"""Draws results: live in ipywidgets or a terminal, and saved as static HTML and plain text."""
