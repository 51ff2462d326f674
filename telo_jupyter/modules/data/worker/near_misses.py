"""Why a query found nothing. A filter on a misspelt value is valid SQL, and counts 0."""

import re

from duckdb import DuckDBPyConnection as Connection

from telo_jupyter.modules.data.worker.guards import literal, quoted

_FILTER = re.compile(r"""(?:(\w+)|"([^"]+)")\s*=\s*'((?:[^']|'')*)'""")
_MOST_FILTERS = 3
_LEAST_SIMILARITY = 0.85


def near_misses(connection: Connection, sql: str) -> list[str]:
    """A sentence for each `column = 'text'` that no row meets, with a filter that some do."""
    columns = connection.execute(
        "SELECT table_name, column_name FROM information_schema.columns "
        "WHERE data_type = 'VARCHAR' ORDER BY table_name, ordinal_position"
    ).fetchall()
    notes = []
    for bare, in_quotes, text in _FILTER.findall(sql)[:_MOST_FILTERS]:
        name, value = bare or in_quotes, text.replace("''", "'")
        named = [each for each in columns if each[1].lower() == name.lower()]
        if not named or any(_has(connection, table, column, value) for table, column in named):
            continue
        others = [each for each in columns if each not in named]
        found = (_closest(connection, table, column, value) for table, column in named + others)
        _, better = max(found, key=lambda each: each[0])
        hint = f" Did you mean {better}?" if better else ""
        notes.append(f"No row has {name} = {literal(value)}.{hint}")
    return notes


def _has(connection: Connection, table: str, column: str, value: str) -> bool:
    query = f"SELECT 1 FROM {quoted(table)} WHERE {quoted(column)} = {literal(value)} LIMIT 1"
    return bool(connection.execute(query).fetchall())


def _closest(connection: Connection, table: str, column: str, value: str) -> tuple[float, str]:
    """How like `value` the column's likest text is, and a filter for that."""
    found = connection.execute(
        f"SELECT jaro_winkler_similarity(lower(v), lower({literal(value)})) AS likeness, v "
        f"FROM (SELECT DISTINCT {quoted(column)} AS v FROM (FROM {quoted(table)} LIMIT 1000000)) "
        f"WHERE length(v) < 100 AND likeness >= {_LEAST_SIMILARITY} "
        "ORDER BY likeness DESC, v LIMIT 1"
    ).fetchall()
    return next(((score, f"{table}.{column} = {literal(v)}") for score, v in found), (0, ""))
