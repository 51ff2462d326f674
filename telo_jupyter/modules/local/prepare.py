"""From the `model` field to a GGUF file on this machine."""

import asyncio
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from telo_jupyter.errors import InvokeError, missing_extra
from telo_jupyter.modules.local.sources import ALL_NAMES, HubModel, check_gguf, locate
from telo_jupyter.modules.local.worker import receive, start_worker
from telo_jupyter.plugin import Progress
from telo_jupyter.plugin.system.http import certificate_bundle
from telo_jupyter.plugin.system.processes import inherited

Report = Callable[[Progress | None], None]

_EXTRA = ("filelock", "gguf", "huggingface_hub", "loky", "xllamacpp")
_NETWORK_SETTINGS = ("HF_*", "*_PROXY", "SSL_CERT_*", "*_CA_BUNDLE", "DO_NOT_TRACK")


def require_extra(needed_by: str) -> None:
    if not all(map(find_spec, _EXTRA)):
        raise missing_extra(needed_by, "local")


async def prepare(
    model: str,
    directory: Path,
    report: Report,
    env: Callable[[str], str | None],
    names: Sequence[str] = ALL_NAMES,
) -> Path:
    """The model's file, fetched first if the cache lacks it."""
    source = await asyncio.to_thread(locate, model, directory, names)
    if isinstance(source, HubModel):
        while not (path := await asyncio.to_thread(source.cached_file)):
            await _fetch(source, report, env("HF_TOKEN"))
    else:
        path = source
    await asyncio.to_thread(check_gguf, path)
    return path


def _network_settings() -> dict[str, str]:
    settings = inherited(*_NETWORK_SETTINGS)
    if bundle := certificate_bundle():
        # The Hub's two HTTP clients read only OpenSSL's variables.
        name = "SSL_CERT_DIR" if Path(bundle).is_dir() else "SSL_CERT_FILE"
        settings[name] = bundle
    return settings


async def _fetch(model: HubModel, report: Report, token: str | None) -> None:
    job = {**vars(model), "folder": str(model.folder), "token": token or None}
    worker = await start_worker("fetch", job, _network_settings())
    try:
        while message := await receive(worker):
            if "ready" in message:
                return
            report(Progress(**message["progress"]))
        cause = "".join(f"{line}\n" for line in worker.last_output().splitlines()[-1:])
        raise InvokeError(
            "ERR_MODEL_DOWNLOAD_FAILED",
            f"the process that fetches {model.name} {worker.how_it_ended()}.\n{cause}"
            "Run this again: files that arrived whole are kept.",
        )
    finally:
        await worker.stop()
        report(None)
