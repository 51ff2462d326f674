"""`resume`: taking rows over from the table of an earlier batch."""
