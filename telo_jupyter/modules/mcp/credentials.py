"""Protecting the credentials among a server's arguments, variables and headers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from telo_jupyter.plugin import Context
from telo_jupyter.plugin.secrets import keys_in_argument, keys_in_setting


def protect_values(named: Iterable[tuple[str, str]], context: Context) -> None:
    _protect((key for name, value in named for key in keys_in_setting(name, value)), context)


def protect_arguments(arguments: Sequence[str], context: Context) -> None:
    _protect(
        (key for n in range(len(arguments)) for key in keys_in_argument(arguments, n)), context
    )


def _protect(keys: Iterable[str], context: Context) -> None:
    for key in keys:
        context.protect(key)
        context.protect(unquote(key))
