"""The child process. Only this imports DuckDB."""
