"""Processes, tasks, timeouts, folders and addresses, as modules need them."""
