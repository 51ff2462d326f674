"""Completion and help."""
