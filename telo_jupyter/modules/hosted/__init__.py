"""What every provider that calls a model over HTTP needs, whatever its protocol."""
