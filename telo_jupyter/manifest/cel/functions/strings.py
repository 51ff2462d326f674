"""Texts and patterns. Patterns are RE2, whose searches take linear time."""

import re
import string
from collections.abc import Sequence
from typing import Any

import re2

from telo_jupyter.manifest.cel import budget
from telo_jupyter.manifest.cel.functions.signature import Table
from telo_jupyter.manifest.cel.values import Failure, Int, as_result
from telo_jupyter.manifest.json_text import as_text

_TO_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_TO_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
_REFERENCE = re.compile(r"\$(\$|&|[1-9][0-9]?|<\w+>)")


def _join(items: Sequence[Any], separator: str = "") -> str:
    budget.spend(characters=len(items) * len(separator))
    values = as_result(items)
    try:
        return separator.join(map(as_text, values))
    except (TypeError, ValueError):
        raise Failure("join() was given an item that has no text.") from None


def _split(text: str, separator: str, most: int = -1) -> list[str]:
    budget.spend(items=text.count(separator))
    if most == 0:
        return []
    if separator:
        return text.split(separator, max(most - 1, -1))
    return [*text[: most - 1], text[most - 1 :]] if 0 < most < len(text) else list(text)


def _replace(text: str, old: str, new: str) -> str:
    budget.spend(characters=text.count(old) * len(new))
    return text.replace(old, new)


def _substring(text: str, start: int, end: int | None = None) -> str:
    if not 0 <= start <= (len(text) if end is None else end) <= len(text):
        raise Failure("The range is outside the text. slice() takes as much as there is.")
    return text[start:end]


def _pattern(source: str, flags: str = "") -> Any:
    if not set(flags) <= set("gims"):
        raise Failure("The flags of a pattern are i, m and s.")
    flags = flags.replace("g", "")
    options = re2.Options()
    # RE2 would print the pattern on stderr.
    options.log_errors = False
    budget.spend(4, items=len(source))
    try:
        return re2.compile(f"(?{flags}){source}" if flags else source, options)
    except re2.error:
        raise Failure("The pattern is not RE2, which has no lookaround or backreference.") from None


def _matches(text: str, source: str, flags: str) -> list[Any]:
    matches: list[Any] = []
    for match in _pattern(source, flags).finditer(text):
        budget.spend(4)
        # The library can report an empty match twice.
        if not matches or matches[-1].span() != match.span():
            matches.append(match)
    return matches


def _regex_replace(text: str, source: str, replacement: str, flags: str = "") -> str:
    template = _REFERENCE.split(replacement)
    pieces, done = [], 0
    for match in _matches(text, source, flags):
        pieces.append(text[done : match.start()])
        for index, part in enumerate(template):
            pieces.append(_group(match, part) if index % 2 else part)
            budget.spend_on(pieces[-1])
        done = match.end()
    return "".join([*pieces, text[done:]])


def _group(match: Any, reference: str) -> str:
    if reference == "$":
        return "$"
    name = "0" if reference == "&" else reference.strip("<>")
    try:
        return match.group(int(name) if name.isdigit() else name) or ""
    except IndexError:
        raise Failure("The replacement names a group that the pattern lacks. $$ is a $.") from None


def _regex_extract(text: str, source: str, flags: str = "") -> str:
    match = _pattern(source, flags).search(text)
    return match.group() if match else ""


def _regex_groups(text: str, source: str, flags: str = "") -> list[str]:
    match = _pattern(source, flags).search(text)
    if not match:
        return []
    budget.spend(characters=match.re.groups * (match.end() - match.start()))
    return list(match.groups(""))


TABLE: Table = {
    "contains(string, string)": lambda text, part: part in text,
    "startsWith(string, string)": str.startswith,
    "endsWith(string, string)": str.endswith,
    "indexOf(string, string, whole?)": lambda *arguments: Int(str.find(*arguments)),
    "lastIndexOf(string, string)": lambda text, part: Int(text.rfind(part)),
    "substring(string, whole, whole?)": _substring,
    "lower(string)": str.lower,
    "upper(string)": str.upper,
    "lowerAscii(string)": lambda text: text.translate(_TO_LOWER),
    "upperAscii(string)": lambda text: text.translate(_TO_UPPER),
    "trim(string)": str.strip,
    "trimPrefix(string, string)": str.removeprefix,
    "trimSuffix(string, string)": str.removesuffix,
    "replace(string, string, string)": _replace,
    "split(string, string, whole?)": _split,
    "join(list, string?)": _join,
    "matches(string, string)": lambda text, source: _pattern(source).search(text) is not None,
    "regexReplace(string, string, string, string?)": _regex_replace,
    "regexExtract(string, string, string?)": _regex_extract,
    "regexExtractAll(string, string, string?)": lambda text, source, flags="": [
        match.group() for match in _matches(text, source, flags)
    ],
    "regexGroups(string, string, string?)": _regex_groups,
}
