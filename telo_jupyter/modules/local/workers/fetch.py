"""Put a Hub model into the cache: under a lock, beside its place, and then with one rename."""

import math
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from filelock import FileLock, Timeout
from huggingface_hub import errors as hub_errors
from tqdm import tqdm

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.local.named import named_model
from telo_jupyter.modules.local.sources import HubModel
from telo_jupyter.modules.local.workers.convert import CHECKPOINT_FILES, convert
from telo_jupyter.modules.local.workers.job import Json, Send, run_job
from telo_jupyter.plugin.system.folders import CACHE_VARIABLE

_PREFERRED_QUANTS = ("Q4_K_M", "Q4_0", "Q8_0")
#: Files that go with a model: its vision part, its calibration, and drafts that speed it up.
#: A whole model may have MTP in its name, in capitals.
_COMPANION = re.compile(
    r"(?i:mmproj|imatrix|^(mtp|draft)[-_.]|(^|[-_.])(eagle3|dflash|dspark)[-_.])|[-_.]mtp-"
)
_PART_NUMBER = re.compile(r"(-\d{5}-of-\d{5})?\.gguf$")


def fetch(job: Json, send: Send) -> None:
    model, folder = HubModel(job["repository"], job["quant"]), Path(job["folder"])
    try:
        with _locked(model, folder, send):
            if not any(folder.glob("*.gguf")):
                _fill(model, folder, job["token"], send)
    except InvokeError:
        raise
    except Exception as error:
        raise _explain(error, model, folder) from None
    send({"ready": True})


@contextmanager
def _locked(model: HubModel, folder: Path, send: Send) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{folder}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        send({"progress": {"label": f"Waiting for another process to fetch {model.name}"}})
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _fill(model: HubModel, folder: Path, token: str | None, send: Send) -> None:
    work = Path(f"{folder}.partial")
    downloads, staged = work / "downloads", work / "staged"
    # Files that an interrupted attempt finished are used again. The rest cannot be resumed.
    for leftover in list(downloads.rglob("*.incomplete")):
        leftover.unlink()
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(parents=True)
    named = named_model(model.repository)

    def download(name: str, label: str | None) -> Path:
        bar = _reporting_bar(label, send)
        return Path(
            hub.hf_hub_download(
                model.repository,
                name,
                revision=named.revision if named else None,
                local_dir=downloads,
                token=token,
                tqdm_class=bar,
            )
        )

    def report_conversion(done: int, total: int) -> None:
        label = f"Converting {model.name}"
        send({"progress": {"label": label, "done": done, "total": total, "unit": "tensors"}})

    send({"progress": {"label": f"Downloading {model.name}"}})
    if named:
        for name in (*CHECKPOINT_FILES, *named.files):
            download(name, f"Downloading {model.name}" if name.endswith(".safetensors") else None)
        target = staged / f"{model.name}-Q8_0.gguf"
        convert(downloads, named, target, report_conversion)
    else:
        names = choose_files(model, hub.list_repo_files(model.repository, token=token))
        for file in [download(name, f"Downloading {Path(name).name}") for name in names]:
            file.rename(staged / file.name)

    for file in staged.iterdir():
        with file.open("rb+") as opened:
            os.fsync(opened.fileno())
    shutil.rmtree(folder, ignore_errors=True)
    staged.rename(folder)
    shutil.rmtree(work)


def choose_files(model: HubModel, files: list[str]) -> list[str]:
    """The GGUF file of the wanted quantisation, or its parts."""
    variants: dict[str, list[str]] = {}
    for file in sorted(files):
        if file.endswith(".gguf") and not _COMPANION.search(Path(file).name):
            variants.setdefault(_PART_NUMBER.sub("", file), []).append(file)
    if not variants:
        raise InvokeError(
            "ERR_MODEL_NOT_FOUND",
            f"{model.repository} holds no GGUF file.\n"
            "Set 'model' to a GGUF copy of it; such a repository's name usually ends in -GGUF.",
        )
    for quant in [model.quant] if model.quant else _PREFERRED_QUANTS:
        word = re.compile(rf"(^|[-._/]){re.escape(quant)}($|[-./])", re.IGNORECASE)
        if matches := list(filter(word.search, variants)):
            return variants[min(matches, key=len)]
    if len(variants) == 1 and not model.quant:
        return variants.popitem()[1]
    offered = sorted({re.split("[-./]", name)[-1] for name in variants})
    raise InvokeError(
        "ERR_MODEL_NOT_FOUND",
        f"{model.repository} has no {model.quant or ' or '.join(_PREFERRED_QUANTS)} file. "
        f"It has {', '.join(offered)}.\nName one in 'model', as in {model.repository}:{offered[0]}",
    )


def _reporting_bar(label: str | None, send: Send) -> type[Any]:
    done, total = 0, None

    class Bar(tqdm):  # type: ignore[type-arg]
        """Xet storage keeps two for a file, of bytes received and written. The one ahead counts."""

        def display(self, *_: Any, **__: Any) -> None:
            nonlocal done, total
            total = total or self.total
            done = int(min(max(done, self.n), total or math.inf))
            if label:
                send({"progress": {"label": label, "done": done, "total": total}})

    return Bar


def _explain(error: Exception, model: HubModel, folder: Path) -> InvokeError:
    if isinstance(error, hub_errors.GatedRepoError):
        return InvokeError(
            "ERR_MODEL_DOWNLOAD_FAILED",
            f"{model.repository} is gated.\n"
            "Accept its terms on its Hugging Face page, and put your access token in HF_TOKEN.",
        )
    if isinstance(error, hub_errors.RepositoryNotFoundError | hub_errors.HFValidationError):
        return InvokeError(
            "ERR_MODEL_NOT_FOUND",
            f"the Hugging Face Hub has no repository {model.repository}.\n"
            "Check the name in 'model'. A private repository needs an access token in HF_TOKEN.",
        )
    if type(error).__module__ == "builtins" and isinstance(error, OSError) and error.errno:
        return InvokeError(
            "ERR_MODEL_DOWNLOAD_FAILED",
            f"cannot write {model.name} to {folder.parent}: {error.strerror}.\n"
            f"Make room there, or set {CACHE_VARIABLE} to another folder.",
        )
    cause = error.__cause__ or error
    reason = str(cause).strip().partition("\n")[0][:300].rstrip(".") or type(cause).__name__
    return InvokeError(
        "ERR_MODEL_DOWNLOAD_FAILED",
        f"could not download {model.repository}: {reason}.\n"
        "The first use needs the network. Check it and run this again, "
        "or set 'model' to a GGUF file.",
    )


if __name__ == "__main__":
    run_job(fetch)
