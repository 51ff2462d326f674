"""A file for each magic, named in `extension.MAGICS`, and what they share.

A magic's file has a docstring, which is its help, a `SYNTAX`, and `run(text, cell, context)`.
"""
