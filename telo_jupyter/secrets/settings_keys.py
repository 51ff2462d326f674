"""Finding the credentials among a server's arguments, variables and headers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from telo_jupyter.secrets.credentials import names_a_credential

# Whole last words only: masking the value of GIT_AUTHOR_NAME would garble ordinary answers.
_NAME = re.compile(r"(?:^|[-_])(?:auth|key|pass|passwd|pwd|pat|cookie|sig|signature)$", re.I)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_QUERY = re.compile(r"[?&]([\w.-]+)=([^&#\s]+)")
_BEARER = re.compile(r"\b(?:Bearer|Basic) +([\w.~+/=-]{8,})")
_NAME_AND_VALUE = re.compile(r"([\w-]+)[=:] *(.+)")


def keys_in_address(text: str) -> Iterator[str]:
    if "://" in text:
        yield from _PASSWORD_IN_ADDRESS.findall(text)
        yield from (given for name, given in _QUERY.findall(text) if _is_credential(name))


def keys_in_setting(name: str, value: str) -> Iterator[str]:
    """In a header or an environment variable."""
    if _is_credential(name) and value.strip() and value.lower() != "false":
        yield value.split()[-1] if name.lower().endswith("authorization") else value
    yield from _BEARER.findall(value)
    yield from keys_in_address(value)


def keys_in_argument(arguments: Sequence[str], index: int) -> Iterator[str]:
    """As in `--token X`, `--token=X` and `--header "X-Api-Key: X"`."""
    before, argument = arguments[index - 1] if index else "", arguments[index]
    is_value = before.startswith("-") and not argument.startswith("-")
    yield from keys_in_setting(before if is_value else "", argument)
    if pair := _NAME_AND_VALUE.fullmatch(argument):
        yield from keys_in_setting(pair[1], pair[2])


def _is_credential(name: str) -> bool:
    return names_a_credential(name) or _NAME.search(name) is not None
