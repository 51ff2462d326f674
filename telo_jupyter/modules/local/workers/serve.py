"""Serve one GGUF file with llama.cpp, on loopback and behind a key."""

import json
import os
import sys
import urllib.request
from pathlib import Path

import xllamacpp
from loky import cpu_count

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.local.sources import DEFAULT_CONTEXT_SIZE
from telo_jupyter.modules.local.workers.job import Json, Send, run_job

_ERRORS_ONLY = 1
#: A cancelled request is noticed only between batches of its prompt.
_BATCH_TOKENS = 256
#: Earlier prompts are kept, so that calls which take turns need not read theirs again.
#: The room that they take grows with the model, so it is a share of the file's size.
_PROMPT_CACHE_SHARE = 0.6
_MAX_PROMPT_CACHE_MIB = 1024


def serve(job: Json, send: Send) -> None:
    if job["context_size"] > DEFAULT_CONTEXT_SIZE:
        _check_context_size(job["path"], job["context_size"])
    # loky counts what the CPU quota and the affinity allow. More threads than that crawl.
    threads = job["threads"] or cpu_count(only_physical_cores=True)
    params = xllamacpp.CommonParams()
    params.model.path = job["path"]
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [job["key"]]
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = _ERRORS_ONLY
    params.n_ctx = job["context_size"]
    params.n_batch = params.n_ubatch = _BATCH_TOKENS
    file_mib = Path(job["path"]).stat().st_size / 2**20
    params.cache_ram_mib = min(int(file_mib * _PROMPT_CACHE_SHARE), _MAX_PROMPT_CACHE_MIB)
    params.warmup = False
    for pool in (params.cpuparams, params.cpuparams_batch):
        pool.n_threads = threads
    server = xllamacpp.Server(params)

    template = _properties(server.listening_address, job["key"])["chat_template_caps"]
    knows_tools = template["supports_tools"] and template["supports_tool_calls"]
    send({"address": server.listening_address, "knows_tools": knows_tools})
    sys.stdin.read()
    os._exit(0)  # The server's threads would keep the process alive.


def _check_context_size(path: str, wanted: int) -> None:
    """llama.cpp would take the memory for all of it, and then use only what the model allows."""
    from gguf import GGUFReader

    try:
        fields = GGUFReader(path).fields
        limit = fields[f"{fields['general.architecture'].contents()}.context_length"].contents()
    except (KeyError, ValueError, IndexError):
        return  # Loading says what is wrong with the file.
    if wanted > limit:
        raise InvokeError(
            "ERR_INVALID_INPUT",
            f"contextSize is {wanted}, but the model allows {limit} tokens.\n"
            f"Set it to {limit} or less.",
        )


def _properties(address: str, key: str) -> Json:
    request = urllib.request.Request(f"{address}/props", headers={"Authorization": f"Bearer {key}"})
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(request) as response:
        return dict(json.load(response))


if __name__ == "__main__":
    run_job(serve)
