"""Telo's `embedding` module: the contract of embedding models, and the kinds that use them."""

from telo_jupyter.modules.embedding.intents import PASSAGE, QUERY
from telo_jupyter.modules.embedding.model import MODEL
from telo_jupyter.plugin import Module

module = Module("embedding", [MODEL, QUERY, PASSAGE])
