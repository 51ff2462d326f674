"""Mistakes in a manifest, and their places. `secrets.excerpts` shows them with their lines."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from telo_jupyter.errors import TeloError, counted
from telo_jupyter.manifest.source import Position, Source


@dataclass(frozen=True, repr=False)
class Diagnostic:
    code: str
    #: It may quote the manifest, and so a secret.
    message: str
    position: Position

    def to_dict(self) -> dict[str, str | int]:
        place = self.position
        return {
            "code": self.code,
            "message": self.message,
            "line": place.line,
            "column": place.column,
        }


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Each once, from top to bottom."""
    unique = dict.fromkeys(diagnostics)
    return sorted(unique, key=lambda each: (each.position.source.name, each.position.index))


class ManifestError(TeloError):
    """All the mistakes of one cell or file. Until it is explained, it quotes none of the text."""

    diagnostics: Sequence[Diagnostic] = ()
    declared: Source | None = None

    @classmethod
    def of(cls, diagnostics: Iterable[Diagnostic], declared: Source | None = None) -> ManifestError:
        found = in_order(diagnostics)
        count = counted(len(found), "mistake")
        message = f"{count} in the manifest\n{found[0].position}: {found[0].code}"
        error = cls("ERR_MANIFEST_VALIDATION_FAILED", message)
        error.diagnostics, error.declared = found, declared
        return error


class Mistakes(list[Diagnostic]):
    """Collects diagnostics, so that all of them are reported together."""

    #: The text that is being declared.
    declared: Source | None = None

    def add(self, code: str, message: str, position: Position) -> None:
        self.append(Diagnostic(code, message, position))

    def raise_if_any(self) -> None:
        if self:
            raise ManifestError.of(self, self.declared) from None
