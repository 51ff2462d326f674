"""Answers with sources: passages are found, numbered for the model, and cited by it."""
