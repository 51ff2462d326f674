"""What `%ai_fix` tells a model of a cell that failed."""
