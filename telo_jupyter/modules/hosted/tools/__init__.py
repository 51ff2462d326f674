"""Offering tools to a server, and reading its calls of them."""
