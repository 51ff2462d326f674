"""Declared resources, and running them. Nothing here names a module."""
