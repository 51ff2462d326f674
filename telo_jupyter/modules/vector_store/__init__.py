"""Telo's `vector-store` and `vector-store-memory` modules."""

from telo_jupyter.modules.vector_store.memory import MEMORY_STORE
from telo_jupyter.modules.vector_store.operations import MATCH, RECORD, REMOVAL
from telo_jupyter.modules.vector_store.store import STORE
from telo_jupyter.plugin import Module

module = Module("vector-store", [STORE, RECORD, MATCH, REMOVAL])
memory_module = Module("vector-store-memory", [MEMORY_STORE])
