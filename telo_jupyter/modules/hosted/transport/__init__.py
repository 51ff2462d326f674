"""HTTP: where a request goes, and how its response or failure is read."""
