"""Python values as a model reads them."""
