"""What the model is told of the tool and of the tables."""

from collections.abc import Callable

from telo_jupyter.errors import counted
from telo_jupyter.plugin import Json

AFTER_AN_ERROR = "Call query again now, with corrected SQL."

_LONGEST_VALUE = 40
#: Some servers take 1,024 characters of a tool's description.
_LONGEST_LIST = 900

Redact = Callable[[str], str]


def tool(profiles: list[Json]) -> Json:
    """A small model picks the right column more often if it sees the names here again."""
    tables = "; ".join(
        f"{profile['name']}({', '.join(column['name'] for column in profile['columns'])})"
        for profile in profiles
    )
    if len(tables) > _LONGEST_LIST:
        tables = ", ".join(profile["name"] for profile in profiles)
    purpose = f"Answer any question about these tables by running an SQL query: {tables}"
    sql = {"type": "string", "description": "One SELECT statement."}
    return {
        "name": "query",
        "description": purpose,
        "parameters": {"type": "object", "properties": {"sql": sql}, "required": ["sql"]},
        "hints": {"readOnly": True},
    }


def instructions(profiles: list[Json], redact: Redact) -> str:
    tables = "\n".join(_table(profile, redact) for profile in profiles)
    return f"{tables}\nTo answer a question, call query with DuckDB SQL.{_example(profiles)}"


def notes(profiles: list[Json], sql: str) -> list[str]:
    """What was doubtful in reading the tables and columns that `sql` mentions."""
    found = (note for profile in profiles for note in profile["notes"])
    return [note["text"] for note in found if note["about"].lower() in sql.lower()]


def _example(profiles: list[Json]) -> str:
    """Without one, a small model sorts by a count that it has not computed."""
    for profile in profiles:
        for column in profile["columns"]:
            if "values" in column:
                name, table = column["name"], profile["name"]
                return (
                    f" For example: SELECT {name}, COUNT(*) AS n FROM {table} "
                    f"GROUP BY {name} ORDER BY n DESC LIMIT 3"
                )
    return ""


def _table(profile: Json, redact: Redact) -> str:
    lines = [f"Table {profile['name']}, {counted(profile['rows'], 'row')}:"]
    for column in profile["columns"]:
        values = "" if profile["lookup"] else _values(column, redact)
        line = f"- {column['name']} ({column['type'].lower()}): {values}"
        lines.append(line.removesuffix(": "))
    if profile["lookup"]:
        pairs = (", ".join(_literal(value, redact) for value in row) for row in profile["lookup"])
        lines.append(f"Its rows: ({'), ('.join(pairs)})")
    if more := profile["moreColumns"]:
        lines.append(f"- and {counted(more, 'more column')}: see information_schema.columns")
    return "\n".join(lines)


def _values(column: Json, redact: Redact) -> str:
    words = []
    if "range" in column:
        words.append(" to ".join(dict.fromkeys(column["range"])))
    if values := column.get("values"):
        listed = ", ".join(_literal(value, redact) for value in values)
        words.append(listed if column["isComplete"] else f"such as {listed}")
    if column.get("hasNulls"):
        words.append("or NULL" if words else "has NULL")
    return ", ".join(words)


def _literal(value: str | None, redact: Redact) -> str:
    """On one line, so that a cell's text cannot pass for more of the description."""
    if value is None:
        return "NULL"
    text = " ".join(redact(value).splitlines())
    text = text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
    return "'{}'".format(text.replace("'", "''"))
