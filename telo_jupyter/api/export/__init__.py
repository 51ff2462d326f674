"""Writing an application as one manifest, and the JSON Schemas of kinds."""
