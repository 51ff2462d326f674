"""Searching one's own documents, by keywords and by meaning."""

from telo_jupyter.modules.docs.index import INDEX
from telo_jupyter.plugin import Module

module = Module("docs", [INDEX])
