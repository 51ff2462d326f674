"""Sending no faster than a service allows."""
