"""Asking a model: the contract, the text kinds and the one conversation loop."""
