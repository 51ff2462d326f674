"""Serve one GGUF file with llama.cpp, on loopback and behind a key."""

from __future__ import annotations

import json
import threading
import urllib.request

import xllamacpp
from loky import cpu_count

from telo_jupyter.modules.local.workers import Json, Send, run

_ERRORS_ONLY = 1
#: A cancelled request is noticed only between batches of its prompt.
_BATCH_TOKENS = 256
#: Earlier prompts are kept, so that calls which take turns need not read theirs again.
_PROMPT_CACHE_MIB = 192


def serve(job: Json, send: Send) -> None:
    # loky counts what the CPU quota and the affinity allow. More threads than that crawl.
    threads = job["threads"] or cpu_count(only_physical_cores=True)
    params = xllamacpp.CommonParams()
    params.model.path = job["path"]
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [job["key"]]
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = _ERRORS_ONLY
    params.n_ctx = job["contextSize"]
    params.n_batch = params.n_ubatch = _BATCH_TOKENS
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    params.warmup = False
    for pool in (params.cpuparams, params.cpuparams_batch):
        pool.n_threads = threads
    server = xllamacpp.Server(params)

    properties = _properties(server.listening_address, job["key"])
    capabilities = properties["chat_template_caps"]
    send(
        {
            "address": server.listening_address,
            "threads": threads,
            "context_size": properties["default_generation_settings"]["n_ctx"],
            "knows_tools": capabilities["supports_tools"] and capabilities["supports_tool_calls"],
        }
    )
    threading.Event().wait()


def _properties(address: str, key: str) -> Json:
    request = urllib.request.Request(f"{address}/props", headers={"Authorization": f"Bearer {key}"})
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(request) as response:
        return dict(json.load(response))


if __name__ == "__main__":
    run(serve)
