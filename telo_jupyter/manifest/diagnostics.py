"""Mistakes in a manifest, shown with their line and a caret."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from telo_jupyter.errors import TeloError, printable
from telo_jupyter.manifest.source import Position, Source
from telo_jupyter.secrets.credentials import mask_credentials

_MOST_SHOWN = 20
_EXCERPT_WIDTH = 100


@dataclass(frozen=True)
class Diagnostic:
    code: str
    message: str
    position: Position

    def __str__(self) -> str:
        return self.shown(None)

    def shown(self, declared: Source | None) -> str:
        """A change to one cell can make a mistake of another cell's line."""
        source = self.position.source
        is_earlier = declared is not None and source is not declared and not source.name
        place = f"{self.position}{' of an earlier cell' * is_earlier}"
        column = self.position.column - 1
        start = max(0, column - _EXCERPT_WIDTH + 20)
        line = mask_credentials(self.position.line_text).replace("\t", "→")
        excerpt = printable(line[start : start + _EXCERPT_WIDTH])
        message = printable(self.message)
        return f"{place}: {message}\n    {excerpt}\n    {' ' * (column - start)}^"

    def to_dict(self) -> dict[str, str | int]:
        place = self.position
        return {
            "code": self.code,
            "message": self.message,
            "line": place.line,
            "column": place.column,
        }


class ManifestError(TeloError):
    """All the mistakes of one cell or file. `data` lists them, each with Telo's code."""

    @classmethod
    def of(cls, diagnostics: Iterable[Diagnostic], declared: Source | None = None) -> ManifestError:
        found = sorted(
            dict.fromkeys(diagnostics), key=lambda d: (d.position.source.name, d.position.index)
        )
        lines = [f"{len(found)} mistake{'s' * (len(found) > 1)} in the manifest"]
        lines += [each.shown(declared) for each in found[:_MOST_SHOWN]]
        if len(found) > _MOST_SHOWN:
            lines.append(f"... and {len(found) - _MOST_SHOWN} more")
        data = {"diagnostics": [diagnostic.to_dict() for diagnostic in found]}
        return cls("ERR_MANIFEST_VALIDATION_FAILED", "\n".join(lines), data)


class Mistakes(list[Diagnostic]):
    """Collects diagnostics, so that all of them are reported together."""

    #: The text that is being declared.
    declared: Source | None = None

    def add(self, code: str, message: str, position: Position) -> None:
        self.append(Diagnostic(code, message, position))

    def raise_if_any(self) -> None:
        if self:
            raise ManifestError.of(self, self.declared) from None
