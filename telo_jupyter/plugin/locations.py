"""Fields that name files or Python objects. An export and a pickled handle must know them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Locates:
    """Marks such a field: `function: Annotated[str, Locates(target=str)]`.

    Each function is given the field's text, or each text of its list.
    """

    #: With the manifest's folder: the part of the text that is a path, if any.
    path: Callable[[str, Path], str | None] = lambda text, folder: None
    #: The Python target that the text names, if any.
    target: Callable[[str], str | None] = lambda text: None
    #: A path that names nothing is a glob pattern.
    are_patterns: bool = False
    #: The values of a mapping count too.
    in_mappings: bool = False

    def path_in(self, text: str, folder: Path) -> str | None:
        """The file of a target, as in `./tools.py:lookup`, is a path too."""
        if (target := self.target(text)) is None:
            return self.path(text, folder)
        file = target.rpartition(":")[0]
        return file if file.endswith(".py") else None
