"""What keeps a query to reading the listed tables: DuckDB's settings, and a check of the SQL."""

import glob
import json
from collections.abc import Iterator
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Connection

from telo_jupyter.errors import InvokeError

#: The others read files, change settings or follow pointers.
_TABLE_FUNCTIONS = ("range", "generate_series", "unnest", "json_each", "json_tree")


def connect() -> Connection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            # No data goes to disk.
            "temp_directory": "",
            # With more, the order of groups and the last digits of a sum differ between runs.
            "threads": 1,
        }
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


def lock(connection: Connection, files: list[str], max_megabytes: int) -> None:
    """From now on only `files` can be opened, and no setting can be changed."""
    [(held,)] = connection.execute("SELECT sum(memory_usage_bytes) FROM duckdb_memory()").fetchall()
    connection.execute(f"SET memory_limit = '{held + max_megabytes * 10**6}B'")
    # DuckDB checks the pattern that it is given, and then the file that this matches.
    paths = [*files, *map(glob.escape, files)]
    connection.execute(f"SET allowed_paths = [{', '.join(map(literal, paths))}]")
    connection.execute("SET enable_external_access = false")
    connection.execute("SET lock_configuration = true")


def check(connection: Connection, sql: str) -> None:
    [(text,)] = connection.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    tree = json.loads(text)
    if tree["error"] and tree["error_type"] == "parser":
        raise InvokeError("ERR_QUERY_FAILED", f"Parser Error: {tree['error_message']}")
    if tree["error"] or len(tree["statements"]) != 1:
        raise InvokeError(
            "ERR_QUERY_REFUSED", "Send one SELECT statement. The tables are read-only."
        )
    for name in _table_functions(tree):
        if name.lower() not in _TABLE_FUNCTIONS:
            message = f"{name}() is not allowed. Select from the listed tables."
            raise InvokeError("ERR_QUERY_REFUSED", message)


def _table_functions(tree: Any) -> Iterator[str]:
    nodes = [tree]
    while nodes:
        node = nodes.pop()
        if isinstance(node, list):
            nodes += node
        elif isinstance(node, dict):
            nodes += node.values()
            if node.get("type") == "TABLE_FUNCTION":
                yield node["function"].get("function_name", "")


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def literal(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))
