"""Tables that an agent can query with SQL, through DuckDB."""

from telo_jupyter.modules.ai.tools.provider import TOOL_PROVIDER
from telo_jupyter.modules.data.config import TablesConfig
from telo_jupyter.modules.data.tables import Tables
from telo_jupyter.plugin import Kind, Module

module = Module(
    "data",
    [
        Kind(
            "Tables",
            "Lets an agent query DataFrames and CSV or Parquet files with SQL.",
            Tables,
            TablesConfig,
            extends=TOOL_PROVIDER,
        )
    ],
)
