"""What Python code calls: `Telo`, its handles, batches and export."""
