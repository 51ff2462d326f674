"""`.env` files: finding them, reading them, and what their lines mean."""
