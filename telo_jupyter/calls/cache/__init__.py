"""The answers that batches have paid for, kept so that none is paid for again."""
