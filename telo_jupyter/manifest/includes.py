"""Files that a manifest brings in: `include`, `!include-text` and `!include-bytes`."""

import re
from pathlib import Path
from typing import Any

from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.nodes import Include, Map, Seq, walk

MAX_EMBEDDED_BYTES = 32 * 1024 * 1024
#: Before Python 3.13, a link that leads to itself raises `RuntimeError`.
PATH_ERRORS = (OSError, ValueError, RuntimeError)

_GLOB = re.compile(r"[*?\[]")


def included_paths(pattern: str, root: Path) -> list[Path]:
    """The files that one `include` entry names. Raises `ValueError` with a message."""
    if "://" in pattern or Path(pattern).is_absolute() or not Path(pattern).parts:
        raise ValueError("'include' takes paths relative to the manifest.")
    paths = sorted(root.glob(pattern)) if _GLOB.search(pattern) else [root / pattern]
    if not paths:
        raise ValueError(f"No file in {root} matches this pattern.")
    return paths


def embed_files(fields: Map, root: Path, mistakes: Mistakes) -> None:
    """Replace each include tag under `fields` by its file's content."""
    for _, node in walk(fields):
        if isinstance(node, Map | Seq):
            slots: Any = node.items() if isinstance(node, Map) else enumerate(node)
            for key, value in list(slots):
                if isinstance(value, Include):
                    node[key] = _content(value, root, mistakes)


def _content(include: Include, root: Path, mistakes: Mistakes) -> str | bytes:
    try:
        path = (root / include.path).resolve()
        if "://" in include.path or Path(include.path).is_absolute() or _GLOB.search(include.path):
            fault = "Name one file, relative to the manifest."
        elif not path.is_relative_to(root.resolve()):
            fault = "The file must lie in the manifest's folder or below it."
        elif not path.is_file():
            fault = f"There is no file {path}."
        elif path.stat().st_size > MAX_EMBEDDED_BYTES:
            fault = f"The file is past the limit of {MAX_EMBEDDED_BYTES // 2**20} MB."
        else:
            return path.read_bytes() if include.binary else path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        fault = "The file is not UTF-8 text. Save it as UTF-8."
    except PATH_ERRORS as error:
        fault = f"Cannot read the file: {error}."
    mistakes.add("INCLUDE_FAILED", fault, include.position)
    return ""
