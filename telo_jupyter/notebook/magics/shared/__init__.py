"""What several magics do alike."""
