"""Reading what a model wrote as it was meant: its reasoning, its tool calls and its JSON."""
