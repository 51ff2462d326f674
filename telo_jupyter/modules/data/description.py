"""What the model is told of the tool and of the tables."""

from collections.abc import Callable

from telo_jupyter.errors import counted
from telo_jupyter.plugin import Json

_LONGEST_VALUE = 40

Redact = Callable[[str], str]


def tool(names: list[str]) -> Json:
    sql = {"type": "string", "description": "One SELECT statement."}
    return {
        "name": "query",
        "description": f"Answer any question about {', '.join(names)} by running an SQL query.",
        "parameters": {"type": "object", "properties": {"sql": sql}, "required": ["sql"]},
        "hints": {"readOnly": True},
    }


def instructions(profiles: list[Json], redact: Redact) -> str:
    tables = "\n".join(_table(profile, redact) for profile in profiles)
    return (
        f"{tables}\n"
        "To answer a question, call query with DuckDB SQL. Let the SQL count, add and sort. "
        "If it fails, correct the SQL and call again."
    )


def notes(profiles: list[Json], sql: str) -> list[str]:
    """What was doubtful in reading the tables and columns that `sql` mentions."""
    found = (note for profile in profiles for note in profile["notes"])
    return [note["text"] for note in found if note["about"].lower() in sql.lower()]


def _table(profile: Json, redact: Redact) -> str:
    lines = [f"CREATE TABLE {profile['name']} ( -- {counted(profile['rows'], 'row')}"]
    for column in profile["columns"]:
        values = _values(column, redact)
        lines.append(f"  {column['name']} {column['type']},{f' -- {values}' if values else ''}")
    if more := profile["moreColumns"]:
        lines.append(f"  -- and {counted(more, 'more column')}: see information_schema.columns")
    return "\n".join([*lines, ");"])


def _values(column: Json, redact: Redact) -> str:
    words = []
    if "range" in column:
        words.append(" to ".join(dict.fromkeys(column["range"])))
    if values := column.get("values"):
        listed = ", ".join(_literal(redact(value)) for value in values)
        words.append(listed if column["isComplete"] else f"such as {listed}")
    if column.get("hasNulls"):
        words.append("or NULL" if words else "has NULL")
    return ", ".join(words)


def _literal(value: str) -> str:
    """On one line, so that a cell's text cannot pass for more of the description."""
    text = " ".join(value.splitlines())
    text = text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
    return "'{}'".format(text.replace("'", "''"))
