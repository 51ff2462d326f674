"""Keeping known secrets out of errors and answers, even where one arrives in several deltas."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from telo_jupyter.manifest.nodes import map_texts

REDACTED = "[secret]"
#: A shorter value is likely to be a word that answers use too.
SHORTEST_MASKED = 8
# A secret's first characters stay, so that a delta that merely ends in "s" is not held back.
_KEPT = 3


def redact(text: str, secrets: Iterable[str]) -> str:
    """The longest go first, so that a secret that contains another is replaced whole."""
    found = sorted((secret for secret in secrets if secret in text), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, found)), REDACTED, text) if found else text


def maskable(protected: Sequence[str]) -> list[str]:
    return [secret for secret in protected if len(secret) >= SHORTEST_MASKED]


def mask(text: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        masked = f"{secret[:_KEPT]}{REDACTED}"
        text = text.replace(secret, masked)
        # A table's long cell may have been cut in the middle of it.
        if "…" in text and secret[: _KEPT + 1] in text:
            for length in range(_KEPT + 1, len(secret)):
                text = text.replace(f"{secret[:length]}…", f"{masked}…")
    return text


def mask_start(text: str, secrets: Sequence[str]) -> str:
    """The start of a longer text, less an end that may be the first half of a secret."""
    end = len(text)
    while halves := [at for each in secrets if (at := _start_of_half(text, end, each)) >= 0]:
        end = min(halves)
    return mask(text[:end], secrets)


def mask_values(node: Any, secrets: Sequence[str]) -> Any:
    if not secrets:
        return node
    return map_texts(node, lambda text: mask(text, secrets))


class DeltaMask:
    """Passes deltas on as they are, and holds them back only while they may begin a secret."""

    def __init__(self) -> None:
        self._shown = ""
        self._held: list[str] = []

    def feed(self, delta: str, secrets: Sequence[str]) -> list[str]:
        if not secrets and not self._held:
            return [delta]
        self._held.append(delta)
        text = self._shown + "".join(self._held)
        masked = mask(text, secrets)
        if masked != text:
            self._held = [masked[len(self._shown) :]]
        may_begin = any(_start_of_half(masked, len(masked), secret) >= 0 for secret in secrets)
        return [] if may_begin else self.flush()

    def flush(self) -> list[str]:
        released, self._held = self._held, []
        self._shown = (self._shown + "".join(released))[-_KEPT:]
        return released


def _start_of_half(text: str, end: int, secret: str) -> int:
    """Where the beginning of `secret` starts that `text[:end]` ends with, or -1."""
    start = max(0, end - len(secret) + 1)
    while (start := text.find(secret[: _KEPT + 1], start, end)) >= 0:
        if secret.startswith(text[start:end]):
            break
        start += 1
    return start
