"""CEL expressions: what they read from a scope, and what they give."""

from telo_jupyter.manifest.cel.evaluator import evaluate
from telo_jupyter.manifest.cel.names import reads

__all__ = ["evaluate", "reads"]
