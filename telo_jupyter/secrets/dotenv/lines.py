"""What the lines of a `.env` file mean. As in a shell, a bad line spoils no other."""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

#: The most that a file, or a value once its variables are filled in, may hold.
MAX_SIZE = 1 << 20

_LINE = re.compile(
    r"""
    ^[^\S\n]*+(?:export[^\S\n]++)?
    (?:
        (?P<name>[\w.-]++)[^\S\n]*+=[^\S\n]*+
        (?:
            (?P<quoted>'(?:\\[\s\S]|[^'\\])*+'|"(?:\\[\s\S]|[^"\\])*+")[^\S\n]*+(?:\#.*)?
            | (?P<comment>(?<=\s)\#.*)
            | (?!['"]).*
        )
        # An attempt to set a name: in YAML, in a shell of Windows, or with a stray quote.
        | (?:(?i:setx?)[ ]+|\$(?i:env):)?["']?(?P<attempt>[\w.-]++)["']?[^\S\n]*+[^\s\#].*
    )$
    """,
    re.MULTILINE | re.VERBOSE,
)
_VARIABLE = re.compile(r"\\\$|\$(?P<bare>\w+)|\$\{(?P<name>\w+)(?::-(?P<default>[^}$]*))?\}")


@dataclass(frozen=True)
class Setting:
    name: str
    value: str
    line: int
    #: Why it cannot be used, which is told only when it is needed.
    fault: str | None = None


def variables_read_by(text: str) -> set[str]:
    return {name for found in _VARIABLE.finditer(text) if (name := found["bare"] or found["name"])}


def read_settings(text: str) -> list[Setting]:
    """Every setting in order, also one that a later line replaces."""
    settings: list[Setting] = []
    earlier: dict[str, str] = {}
    line, position, room = 1, 0, MAX_SIZE
    for found in _LINE.finditer(text):
        line, position = line + text.count("\n", position, found.start()), found.start()
        if name := found["attempt"]:
            if name not in earlier:
                settings.append(Setting(name, "", line, "write NAME=value, one a line"))
            continue
        name, value = found["name"], "" if found["comment"] else _unquoted(found[0])
        is_literal = (found["quoted"] or "").startswith("'")
        fault = _fault_in(value, is_literal)
        try:
            value = value if is_literal else _filled_in(value, earlier, room)
        except OverflowError:
            fault = "its variables make the value too long"
        room -= len(value)
        earlier[name] = value
        settings.append(Setting(name, value, line, fault))
    return settings


def _unquoted(assignment: str) -> str:
    from dotenv import dotenv_values

    # It would fill in variables between single quotes too, so it is given one line at a time.
    values = dotenv_values(stream=io.StringIO(assignment), interpolate=False)
    return next(iter(values.values()), None) or ""


def _fault_in(value: str, is_literal: bool) -> str | None:
    if "\ufffd" in value:
        return "this is not UTF-8 text. Save the file as UTF-8"
    if re.fullmatch("[“„‘].*[”“’]", value):
        return 'replace the curly quotes by "'
    if not is_literal and re.fullmatch(r"\$\(.*\)|`.*`", value):
        return "a command is not run here. Write the value itself"
    return None


def _filled_in(value: str, earlier: Mapping[str, str], room: int) -> str:
    def fill(found: re.Match[str]) -> str:
        nonlocal room
        if not (name := found["bare"] or found["name"]):
            return "$"
        known = earlier.get(name, os.environ.get(name))
        if known is None and found["bare"]:
            return found[0]  # More likely part of a password than a variable.
        if (room := room - len(known or "")) < 0:
            raise OverflowError
        return known or found["default"] or ""

    return _VARIABLE.sub(fill, value)
