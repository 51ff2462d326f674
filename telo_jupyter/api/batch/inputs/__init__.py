"""From a row to the inputs of its call."""
