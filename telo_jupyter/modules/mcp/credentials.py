"""Finding the credentials among a server's arguments, variables and headers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import unquote

from telo_jupyter.manifest.credentials import names_a_credential
from telo_jupyter.plugin import Context

# Whole last words only: masking the value of GIT_AUTHOR_NAME would garble ordinary answers.
_NAME = re.compile(r"(?:^|[-_])(?:auth|key|pass|passwd|pwd|pat|cookie|sig|signature)$", re.I)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_QUERY = re.compile(r"[?&]([\w.-]+)=([^&#\s]+)")
_BEARER = re.compile(r"\b(?:Bearer|Basic) +([\w.~+/=-]{8,})")
_NAME_AND_VALUE = re.compile(r"([\w-]+)[=:] *(.+)")


def protect_values(named: Iterable[tuple[str, str]], context: Context) -> None:
    for name, value in named:
        for credential in _credentials(name, value):
            context.protect(credential)
            context.protect(unquote(credential))


def protect_arguments(arguments: Sequence[str], context: Context) -> None:
    """As in `--token X`, `--token=X` and `--header "X-Api-Key: X"`."""
    for before, argument in zip(["", *arguments], arguments, strict=False):
        is_value = before.startswith("-") and not argument.startswith("-")
        protect_values([(before if is_value else "", argument)], context)
        if pair := _NAME_AND_VALUE.fullmatch(argument):
            protect_values([(pair[1], pair[2])], context)


def _credentials(name: str, value: str) -> Iterator[str]:
    if _is_credential(name) and value.strip() and value.lower() != "false":
        yield value
        if name.lower().endswith("authorization"):
            yield value.split()[-1]
    yield from _PASSWORD_IN_ADDRESS.findall(value)
    yield from _BEARER.findall(value)
    yield from (given for key, given in _QUERY.findall(value) if _is_credential(key))


def _is_credential(name: str) -> bool:
    return names_a_credential(name) or _NAME.search(name) is not None
