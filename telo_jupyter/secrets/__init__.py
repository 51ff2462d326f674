"""Recognising, reading and masking secrets."""
