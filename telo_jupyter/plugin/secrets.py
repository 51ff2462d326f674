"""What a module may need of `secrets/`, beyond its context's `protect` and `redact`."""

from collections.abc import Iterable

from telo_jupyter.plugin.context import Context
from telo_jupyter.secrets.masking import DeltaMask, mask, mask_start, mask_values, maskable
from telo_jupyter.secrets.raw_text import may_hold_a_secret
from telo_jupyter.secrets.recognising import (
    is_distinctive,
    is_secret_name,
    secrets_in_arguments,
    secrets_in_setting,
    tokens_in,
)

__all__ = [
    "DeltaMask",
    "is_distinctive",
    "is_secret_name",
    "mask",
    "mask_start",
    "mask_values",
    "maskable",
    "may_hold_a_secret",
    "protect_settings",
    "secrets_in_arguments",
    "tokens_in",
]


def protect_settings(settings: Iterable[tuple[str, str]], context: Context) -> None:
    """Protect the secrets among headers or environment variables."""
    for name, value in settings:
        for secret in secrets_in_setting(name, value):
            context.protect(secret)
