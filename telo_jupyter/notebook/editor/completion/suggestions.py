"""What Tab offers, and the choices that manifests and magics have in common."""

from dataclasses import dataclass, field
from pathlib import Path

#: Providers take many more, and each is passed on as it is written.
COMMON_OPTIONS = ("temperature", "maxTokens", "topP", "stop")


@dataclass(frozen=True)
class Suggestions:
    #: The text before the cursor that a choice replaces.
    typed: str = ""
    #: Each with what it is, which front ends show beside it.
    choices: dict[str, str] = field(default_factory=dict)

    def matching(self) -> list[tuple[str, str]]:
        """Those that start as typed. Failing that, `Agent` finds `Ai.Agent`, and `G` `!ref Gpt`."""
        typed, choices = self.typed.casefold(), self.choices.items()
        return [each for each in choices if each[0].casefold().startswith(typed)] or [
            (text, category)
            for text, category in choices
            if f".{typed}" in text.casefold().replace(" ", ".") and category != "path"
        ]


def paths(typed: str) -> Suggestions:
    folder, slash, start = typed.rpartition("/")
    directory = Path(folder + slash).expanduser()
    found = sorted(directory.iterdir()) if directory.is_dir() else []
    shown = [path for path in found if start.startswith(".") or not path.name.startswith(".")]
    names = [f"{path.name}/" if path.is_dir() else path.name for path in shown]
    return Suggestions(typed, {f"{folder}{slash}{name}": "path" for name in names})
