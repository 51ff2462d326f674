"""CEL expressions: `names` finds what one reads from a scope, and `evaluator` what it gives."""
