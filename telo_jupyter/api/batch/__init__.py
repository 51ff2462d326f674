"""One call for each row of a table, or each item of an iterable."""
