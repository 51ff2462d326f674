"""What Tab offers, and the choices that manifests and magics have in common."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

#: Providers take many more, and each is passed on as it is written.
COMMON_OPTIONS = ("temperature", "maxTokens", "topP", "stop")


@dataclass(frozen=True)
class Offer:
    #: The text before the cursor that a choice replaces.
    typed: str = ""
    #: Each with what it is, which front ends show beside it.
    choices: dict[str, str] = field(default_factory=dict)

    def matching(self) -> list[tuple[str, str]]:
        """Those that start as typed. Failing that, `Agent` finds `Ai.Agent`, and `G` `!ref Gpt`."""
        typed, choices = self.typed.casefold(), self.choices.items()
        return [each for each in choices if each[0].casefold().startswith(typed)] or [
            (text, sort)
            for text, sort in choices
            if f".{typed}" in text.casefold().replace(" ", ".") and sort != "path"
        ]


def paths(typed: str) -> Offer:
    folder, slash, start = typed.rpartition("/")
    place = Path(folder + slash).expanduser()
    found = sorted(place.iterdir()) if place.is_dir() else []
    shown = [path for path in found if start.startswith(".") or not path.name.startswith(".")]
    return Offer(typed, {f"{folder}{slash}{p.name}{'/' * p.is_dir()}": "path" for p in shown})
