"""What the `model` field can name, and where its file is kept."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from telo_jupyter.errors import InvokeError, did_you_mean
from telo_jupyter.modules.local.named import EMBEDDING_NAMES, MODEL_NAMES, named_model
from telo_jupyter.plugin.system.folders import cache_folder

DEFAULT_CONTEXT_SIZE = 8192
ALL_NAMES = (*MODEL_NAMES, *EMBEDDING_NAMES)

_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+))?", re.ASCII)


@dataclass(frozen=True)
class HubModel:
    """A model that is fetched from the Hugging Face Hub once."""

    repository: str
    quant: str | None = None

    @property
    def name(self) -> str:
        return self.repository.split("/")[1]

    @property
    def folder(self) -> Path:
        """Its place in the cache, which appears only once it is complete."""
        return models_folder() / "--".join(filter(None, [*self.repository.split("/"), self.quant]))

    def cached_file(self) -> Path | None:
        # llama.cpp is given the first part of a split model, and finds the others.
        return min(self.folder.glob("*.gguf"), default=None)


def models_folder() -> Path:
    return cache_folder() / "models"


def locate(model: str, directory: Path, names: Sequence[str] = ALL_NAMES) -> Path | HubModel:
    """The file or the Hub model that `model` names. Of the named models, only `names` count."""
    model = model.strip()
    path = directory / Path(model).expanduser()
    if model.lower().endswith(".gguf") or path.is_file():
        return path
    if (named := named_model(model)) and named.name in names:
        return HubModel(named.repository)
    if (match := _REPOSITORY.fullmatch(model)) and not named_model(match[1]):
        return HubModel(match[1], match[2] and match[2].upper())
    fault = "is another kind of model." if named else f"names no model.{did_you_mean(model, names)}"
    raise InvokeError(
        "ERR_MODEL_NOT_FOUND",
        f"'{model}' {fault}\n"
        "Set 'model' to a .gguf file, a Hub repository of GGUF files (owner/name or "
        f"owner/name:Q4_K_M), or one of {', '.join(names)}.",
    )


def file_version(model: str, directory: Path) -> str:
    """Nothing, unless `model` names a file."""
    try:
        status = (directory / Path(model.strip()).expanduser()).stat()
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


def check_gguf(path: Path) -> None:
    """Refuse what is plainly no model, for which llama.cpp gives no useful reason."""
    if not path.exists():
        nearby = [file.name for file in path.parent.glob("*.gguf")]
        raise InvokeError(
            "ERR_MODEL_NOT_FOUND",
            f"there is no file {path}.{did_you_mean(path.name, nearby)}\n"
            "Set 'model' to a GGUF file. A relative path starts beside the notebook or manifest.",
        )
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise InvokeError(
            "ERR_MODEL_LOAD_FAILED",
            f"cannot read {path}: {error.strerror}.\nSet 'model' to a GGUF file that you can read.",
        ) from None
    if not start.startswith(b"GGUF"):
        raise InvokeError(
            "ERR_MODEL_LOAD_FAILED",
            f"{path} is not a GGUF file: {_describe(start)}.\n{how_to_replace(path)}",
        )


def how_to_replace(path: Path) -> str:
    if path.parent.parent == models_folder():
        return f"Delete the folder {path.parent}, and the next call fetches the model again."
    return "Download the file again, or set 'model' to another."


def _describe(start: bytes) -> str:
    if not start:
        return "it is empty"
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, which 'git lfs pull' replaces with the model"
    if start.lstrip().startswith(b"<"):
        return "it is a web page"
    return "it does not start with 'GGUF'"
