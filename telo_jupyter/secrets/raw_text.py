"""Hiding secrets in text that has no fields to go by: broken YAML, comments, a tool's defaults."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from telo_jupyter.secrets.masking import REDACTED
from telo_jupyter.secrets.recognising import (
    BEARER,
    PASSWORD_IN_ADDRESS,
    is_distinctive,
    is_placeholder,
    is_secret_name,
    tokens_in,
)

Span = tuple[int, int]

_NAME = re.compile(r"[?&]?[\w-]{1,200}")
_QUERY_VALUE = re.compile(r"""=([^&\s"']+)""")
# After `--token`, in a line of words or in a list of either style.
_FLAG_VALUE = re.compile(r"""(?:=|["']?[\s,]+(?:-\ +)?)["']?([^\s"',\]-][^\s"',\]]*)""")
_FIELD_VALUE = re.compile(
    r"""["']?[^\S\n]*[:=\uff1a][^\S\n]*(?:!(?:literal|!str)\ +)?
    (?: "((?:\\.|[^"\n]|"(?![\s,}\]]|$))+)
      | '((?:''|[^'\n]|'(?![\s,}\]]|$))+)
      | (?:[|>][-+]?\ *)?\n\s*([^\s#]*[^\s:])(?=\ *(?:\n|$))  # alone on the next line
      | (?!!cel|!ref|!include|[|>][-+]?\s)([^\s"'{](?:[^,}\s]|,(?=\S)|\ +(?![ #]))*)
    ) | \ +((?=[^\s\d]{0,40}\d)[^\s:]{8,}+)(?=\ *(?:\n|$))  # the colon is missing
    """,
    re.VERBOSE,
)
_VALUE_BY_PREFIX = {"?": _QUERY_VALUE, "&": _QUERY_VALUE, "-": _FLAG_VALUE}
_LOOK_AHEAD = 40
# The mistake may be in the very name that would have told, so a faint likeness counts here.
_TOKEN_LIKE = re.compile(
    r"(?<![\w-])((?:sk-|gsk_|hf_|xai-|AIza)[\w-]{6,}|(?=[a-z]*\d)[a-z\d]{24,})", re.IGNORECASE
)


def may_hold_a_secret(text: str) -> bool:
    return any(_spans(text, ()))


def star_out(text: str, known: Iterable[str] = ()) -> str:
    """Lines and columns stay in place, so that a caret still points right."""
    characters = list(text)
    for start, end in _spans(text, known):
        if not is_placeholder(text[start:end]):
            characters[start:end] = re.sub(".", "*", text[start:end])
    return "".join(characters)


def redact_comment(comment: str) -> str:
    """A key that was commented out goes, and `# The token: ask for it` stays."""

    def unless_prose(stars: re.Match[str]) -> str:
        original = comment[stars.start() : stars.end()]
        return REDACTED if re.search(r"\d|(?<!\S)[\w-]{16,}$", original) else original

    return re.sub(r"\*+", unless_prose, star_out(comment))


def _spans(text: str, known: Iterable[str]) -> Iterator[Span]:
    for secret in {*known, *tokens_in(text)}:
        yield from (match.span() for match in re.finditer(re.escape(secret), text))
    for pattern in (PASSWORD_IN_ADDRESS, _TOKEN_LIKE):
        yield from (match.span(1) for match in pattern.finditer(text) if "${{" not in match[0])
    # "Basic arithmetic" is no credential.
    yield from (match.span(1) for match in BEARER.finditer(text) if is_distinctive(match[1]))
    yield from _named_values(text)


def _named_values(text: str) -> Iterator[Span]:
    done = 0
    while found := _NAME.search(text, done):
        name, done = found[0], found.end()
        if not _names_a_secret(name, text[done : done + _LOOK_AHEAD]):
            continue
        if match := _VALUE_BY_PREFIX.get(name[0], _FIELD_VALUE).match(text, done):
            group, done = match.lastindex or 0, match.end()
            if "${{" not in match[group]:
                # The quote and bracket of `["X-Api-Key: X"]` are not part of the value.
                value = re.sub(r"""["']\]?$""", "", match[group])
                yield match.start(group), match.start(group) + len(value)


def _names_a_secret(name: str, following: str) -> bool:
    """Only its spelling tells a setting such as `GH_PAT` or `X-Key` from data such as `key`."""
    if not is_secret_name(name.lstrip("?&"), of_setting=True):
        return False
    if is_secret_name(name) or name.isupper() or "-" in name or name[0] in "?&":
        return True
    first_word = re.split(r"""[\s"',}]""", following.lstrip(":= \"'"))[0]
    return not name.lower().endswith("key") and is_distinctive(first_word)
