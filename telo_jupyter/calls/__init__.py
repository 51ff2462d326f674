"""What a paid call of any type passes through."""
