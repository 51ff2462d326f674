"""`Ai.Prompt`: a template with named inputs, examples and a schema, declared once."""
