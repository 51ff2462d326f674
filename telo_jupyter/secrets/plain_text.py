"""Hiding secrets in Python code, in tracebacks and in values, where the rest must stay legible."""

import re
from collections.abc import Iterable, Iterator

from telo_jupyter.secrets.environment import SHORTEST_PROTECTED
from telo_jupyter.secrets.masking import REDACTED, redact
from telo_jupyter.secrets.recognising import (
    BEARER,
    is_distinctive,
    is_placeholder,
    is_secret_name,
    secrets_in_address,
    tokens_in,
)
from telo_jupyter.secrets.variable_names import is_bare_name

_NAME = r"(?<![\w-])(?P<name>[\w-]{1,80}+)"
_NAMED_VALUES = [
    # password = "x", password: str = "x", {"password": "x"}, env["PASSWORD"] = "x", ("TOKEN", "x")
    re.compile(
        rf"""{_NAME} (?: ["']?\]? \ *(?::\ *[\w|\ ]{{1,40}})? (?:==?|:) | ["'], ) \s*
        (?:SecretStr\()? [rbfu]{{0,2}}
        (?P<quote>\"\"\"|'''|["']) (?=(?P<value>(?:\\.|(?!(?P=quote))[^\n])+))""",
        re.VERBOSE,
    ),
    # With no quotes, as in a connection string, a header, YAML, `%env` or a command.
    re.compile(
        rf"""{_NAME} (?:=|:\ |\ ) (?=(?P<value>[^\s"';&,()\[\]{{}}=$]{{1,500}}+=*+)(?![(\[]))
        (?P<quote>)""",
        re.VERBOSE,
    ),
]
_SECOND_OF_A_LOGIN = re.compile(r"""(?i)(?:auth=|auth|login)\( *[^,()\n]{1,200}, *["']([^"'\n]+)""")


def is_secret_value(name: str, value: str) -> bool:
    """Whether a variable or column of this name holds a secret. A `token` may be just a word."""
    if value in ("", "True", "False") or is_placeholder(value) or is_bare_name(value):
        return False
    if re.search(r"(?i)token$", name) and not name.isupper():
        return is_distinctive(value)
    if is_secret_name(name) or re.search(r"(?i)(^|_)(passwd|passphrase|pwd|pw)$", name):
        return True
    has_a_digit = any(character.isdigit() for character in value)
    is_a_setting = is_secret_name(name, of_setting=True)
    return is_a_setting and (name.isupper() or (has_a_digit and is_distinctive(value)))


def secrets_in_text(text: str) -> set[str]:
    """Those that are long enough to be sought in any text. Others are hidden beside their names."""
    found = {text[start:end] for start, end in _named_secrets(text)}
    found |= {*tokens_in(text), *_SECOND_OF_A_LOGIN.findall(text)}
    found |= {re.split("[\"']", each)[0] for each in secrets_in_address(text) if "{" not in each}
    found |= set(filter(is_distinctive, BEARER.findall(text)))
    return {secret for secret in found if len(secret) >= SHORTEST_PROTECTED}


def without_secrets(text: str, known: Iterable[str]) -> str:
    text = redact(text, {*known, *secrets_in_text(text)} - {REDACTED})
    for start, end in sorted(set(_named_secrets(text)), reverse=True):
        text = text[:start] + REDACTED + text[end:]
    return text


def _named_secrets(text: str) -> Iterator[tuple[int, int]]:
    for pattern in _NAMED_VALUES:
        for match in pattern.finditer(text):
            if is_secret_value(match["name"], match["value"]) and _is_written_out(match):
                yield match.span("value")


def _is_written_out(match: re.Match[str]) -> bool:
    """Not so a variable in `password=typed`, a template, or a word in a sentence."""
    name, value = match["name"], match["value"]
    if match["quote"]:
        is_a_list_of_words = "," in match[0] and not name.isupper()
        is_a_template = re.search(r"\{[\w.]+\}|\$\{\{", value)
        return not is_a_template and not (is_a_list_of_words and not is_distinctive(value))
    has_a_digit = any(character.isdigit() for character in value)
    before = match.string[max(0, match.start() - 5) : match.start()]
    is_a_setting = name.startswith("--") or before.endswith((";", "env ", "port "))
    return is_a_setting or (has_a_digit and (match[0].endswith("=") or is_distinctive(value)))
