"""Serve one GGUF file with llama.cpp, on loopback and behind a key."""

import json
import os
import sys
import urllib.request

import xllamacpp
from loky import cpu_count

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.local.serving.slots import SLOTS
from telo_jupyter.modules.local.sources import DEFAULT_CONTEXT_SIZE
from telo_jupyter.modules.local.workers.job import Json, Send, run_job

_ERRORS_ONLY = 1
#: A cancelled request is noticed only between batches of its prompt.
_BATCH_TOKENS = 256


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
    if job.get("embedding"):
        # A text is read in one piece, and alone, so that its vector does not depend on others.
        params.embedding = True
        params.n_batch = params.n_ubatch = job["context_size"]
        params.n_parallel = 1
    else:
        params.n_batch = params.n_ubatch = _BATCH_TOKENS
        # One context for all slots, so that a single call can have the whole of it.
        params.n_parallel = SLOTS
        params.kv_unified = True
    # Earlier prompts stay in their slots, where `Slots` knows how much room they take.
    params.cache_ram_mib = 0
    params.cache_idle_slots = False
    params.slot_save_path = job["folder"] + os.sep
    params.warmup = False
    for pool in (params.cpuparams, params.cpuparams_batch):
        pool.n_threads = threads
    server = xllamacpp.Server(params)

    properties = _properties(server.listening_address, job["key"])
    template = properties["chat_template_caps"]
    knows_tools = template["supports_tools"] and template["supports_tool_calls"]
    size = properties["default_generation_settings"]["n_ctx"]
    send({"address": server.listening_address, "knows_tools": knows_tools, "context_size": size})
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
