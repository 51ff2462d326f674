"""From a CSV file's text to numbers, dates and booleans.

A column gets a type only if all its values fit. Where they fit two readings that differ, as 1,234
and 01/02/2024 do, the file's other columns decide. If they do not, the column stays text.
"""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection as Connection

from telo_jupyter.modules.data.csv_file import CsvFile
from telo_jupyter.modules.data.worker.guards import literal, quoted
from telo_jupyter.plugin import Json

#: Among numbers or dates these mean that there is no value. Among texts, NA may be Namibia.
_MISSING = "('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', '-', '–', '—', '\\n')"
#: Sorting such values as text would give wrong results, so the person is told.
_LOOKS_TYPED = r"[-+]?(0|0[.,]\d+|[1-9][\d.,]{0,14}) ?%?|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}"
_SPACES = " \u00a0\u202f"
_CURRENCIES = "$€£¥"


@dataclass(frozen=True)
class _Reading:
    #: What every value must match.
    pattern: str
    #: SQL that converts the text `{v}`, and gives NULL if it cannot.
    conversion: str
    #: The habit that it shows, for a reading that has a rival.
    habit: str = ""

    def of(self, value: str) -> str:
        return self.conversion.replace("{v}", value)


def _number(point: str, grouping: str, habit: str) -> _Reading:
    # Digits after a leading zero are a code, and more than 15 would be rounded.
    whole = rf"0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(\d?[{grouping}'’{_SPACES}]\d{{2,3}})*"
    whole += rf"[{grouping}'’{_SPACES}]\d{{3}}"
    digits = rf"(({whole})([{point}]\d+)?|[{point}]\d+)([eE][-+]?\d+)?"
    unit = f"[{_SPACES}]?[{_CURRENCIES}]?[{_SPACES}]?"
    amount = f"{unit}{digits}{unit}"
    dropped = f"{grouping}'’{_SPACES}{_CURRENCIES})"
    sign_first = "regexp_replace({v}, '(.*)-$', '-\\1')"
    plain = f"translate({sign_first}, {literal(f'{point}−({dropped}')}, '.--')"
    pattern = rf"[-+−]?{amount}|{unit}[-−]{digits}|\({amount}\)|{amount}-|-?[Ii]nf(inity)?"
    return _Reading(pattern, f"try_cast({plain} AS DOUBLE)", habit)


def _dates(first: str, second: str, habit: str) -> list[_Reading]:
    day = r"\d\d?[-/.]\d\d?[-/.]"
    text = "regexp_replace({v}, '^(\\d+).(\\d+).', '\\1/\\2/')"
    times = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p"]
    readings = []
    for digits, year in ((r"\d{4}", "%Y"), (r"\d\d", "%y")):
        date = f"{first}/{second}/{year}"
        with_times = [date, *(f"{date} {time}" for time in times)]
        readings += [
            _Reading(day + digits, f"try_strptime({text}, '{date}')::DATE", habit),
            _Reading(rf"{day}{digits}( \d.*)?", f"try_strptime({text}, {with_times})", habit),
        ]
    return readings


_ISO_DAY = r"\d{4}[-/]\d\d?[-/]\d\d?"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_NAMED_MONTHS = [
    form.replace("%b", month)
    for form in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%d-%b-%y")
    for month in ("%b", "%B")
]
#: The first that fits is taken, unless a later one with another habit fits too.
_READINGS = [
    _Reading(r"-?(0|[1-9]\d*)", "try_cast({v} AS BIGINT)"),
    _number(".", ",", "decimal point"),
    _number(",", ".", "decimal comma"),
    _Reading("(?i)true|false", "try_cast({v} AS BOOLEAN)"),
    _Reading(_ISO_DAY, "try_cast({v} AS DATE)"),
    _Reading(f"{_ISO_DAY}([ T]{_TIME})?", "try_cast({v} AS TIMESTAMP)"),
    _Reading(rf"{_ISO_DAY}[ T]{_TIME}(Z|[-+]\d\d(:?\d\d)?)", "try_cast({v} AS TIMESTAMPTZ)"),
    *_dates("%d", "%m", "day first"),
    *_dates("%m", "%d", "month first"),
    _Reading(r".*[A-Za-z].*\d{4}", f"try_strptime({{v}}, {_NAMED_MONTHS[:-2]})::DATE"),
    _Reading(r"\d\d?-[A-Za-z]+-\d\d", f"try_strptime({{v}}, {_NAMED_MONTHS[-2:]})::DATE"),
]


def with_types(
    connection: Connection, texts: pa.Table, file: CsvFile
) -> tuple[pa.Table, list[Json]]:
    """The table, and a note on each column that stays text against appearances."""
    columns = {name: _Column(connection, texts[name], n) for n, name in enumerate(file.columns)}
    habits = {each.readings[0].habit for each in columns.values() if len(each.readings) == 1}
    typed, notes = {}, []
    for name, column in columns.items():
        readings = column.readings
        if len(readings) > 1:
            readings = [each for each in readings if each.habit in habits] or readings
        if len(readings) > 1 and file.separator != ";" and column.has_plain_decimals():
            readings = readings[:1]
        reading = readings[0] if len(readings) == 1 else None
        typed[name] = column.converted(reading)
        if reading is None and (doubt := column.doubt()):
            text = f"The column {name} of {file.path.name} was read as text, since {doubt}."
            notes.append({"about": name, "text": text})
        column.close()
    return pa.table(typed), notes


class _Column:
    """Each different value is looked at once, however many rows have it."""

    def __init__(self, connection: Connection, texts: pa.ChunkedArray, number: int) -> None:
        self._connection = connection
        different = texts.unique()
        self._places = pc.index_in(texts, different)
        self._values = quoted(f"telo values {number}")
        connection.register("telo texts", pa.table({"written": different}))
        connection.execute(
            f"CREATE TEMP TABLE {self._values} AS "
            f"SELECT text, CASE WHEN lower(text) NOT IN {_MISSING} THEN text END AS v "
            f"""FROM (SELECT trim(written, '{_SPACES}\t') AS text FROM "telo texts")"""
        )
        connection.unregister("telo texts")
        self.readings = self._fitting()

    def converted(self, reading: _Reading | None) -> pa.ChunkedArray:
        value = reading.of("v") if reading else "nullif(text, '')"
        # Whole numbers are integers, however they are written.
        if value.endswith("DOUBLE)") and not self._first(
            f"{value} % 1 != 0 OR abs({value}) > 1e15"
        ):
            value += "::BIGINT"
        values = self._connection.sql(f"SELECT {value} FROM {self._values}").to_arrow_table()
        return values.column(0).take(self._places)

    def close(self) -> None:
        self._connection.execute(f"DROP TABLE {self._values}")

    def has_plain_decimals(self) -> bool:
        return self._first(r"NOT regexp_full_match(v, '-?\d+(\.\d+)?')") is None

    def doubt(self) -> str | None:
        if len(self.readings) > 1:
            one, other = self.readings
            value = self._first(f"{one.of('v')} != {other.of('v')}")
            return f"{value!r} can be read in two ways: {one.habit} or {other.habit}"
        looks_typed = f"regexp_full_match(v, {literal(_LOOKS_TYPED)})"
        query = f"SELECT avg({looks_typed}::INT) FROM {self._values}"
        [(share,)] = self._connection.execute(query).fetchall()
        if share == 1:
            return "no one form of number or date fits all its values"
        odd = self._first(f"NOT {looks_typed} AND v NOT LIKE '0%'") if (share or 0) > 0.5 else None
        return f"{odd[:200]!r} is not a number or a date" if odd else None

    def _fitting(self) -> list[_Reading]:
        """One reading, two rivals or none."""
        if self._first("true") is None:
            return []
        fitting = filter(self._fits, _READINGS)
        if (first := next(fitting, None)) is None:
            return []
        if not first.habit:
            return [first]
        rival = next((each for each in fitting if each.habit not in ("", first.habit)), None)
        if rival is None:
            return [first]
        if self._first(f"{first.of('v')} != {rival.of('v')}") is None:
            return [_Reading(first.pattern, first.conversion)]
        return [first, rival]

    def _fits(self, reading: _Reading) -> bool:
        matches = f"regexp_full_match(v, {literal(reading.pattern)})"
        return self._first(f"NOT {matches} OR {reading.of('v')} IS NULL") is None

    def _first(self, condition: str) -> str | None:
        query = f"SELECT v FROM {self._values} WHERE v IS NOT NULL AND ({condition}) LIMIT 1"
        found = self._connection.execute(query).fetchall()
        return found[0][0] if found else None
