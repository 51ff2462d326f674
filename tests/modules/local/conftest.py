"""A tiny model with random weights, which the real llama.cpp runs, and a hub that serves it."""

import hashlib
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import ml_dtypes
import numpy as np
import psutil
import pytest
from safetensors.numpy import save_file

from telo_jupyter.modules.local.named import named_model
from telo_jupyter.modules.local.workers.convert import convert

PLAIN_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
TOOL_TEMPLATE = (
    "{% if tools %}<|im_start|>system\n{% for t in tools %}{{ t | tojson }}\n{% endfor %}"
    "<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content or '' }}"
    "{% for c in m.tool_calls or [] %}<tool_call>"
    '{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}'
    "</tool_call>{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def write_checkpoint(folder, template):
    tokens = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<tool_call>"]
    added = [
        {"id": id, "content": token, "special": "|" in token} for id, token in enumerate(tokens)
    ]
    tokens += [*gguf.vocab.bytes_to_unicode().values(), "Ġt"]
    vocabulary = {token: id for id, token in enumerate(tokens)}
    files = {
        "tokenizer.json": {
            "added_tokens": added,
            "model": {"vocab": vocabulary, "merges": ["Ġ t"]},
        },
        "tokenizer_config.json": {"chat_template": template, "eos_token": "<|im_end|>"},
        "config.json": {
            "model_type": "llama",
            "hidden_size": 64,
            "intermediate_size": 64,
            "max_position_embeddings": 8192,
            "num_attention_heads": 2,
            "num_key_value_heads": 2,
            "num_hidden_layers": 1,
            "rms_norm_eps": 1e-5,
            "rope_theta": 10000.0,
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    matrices = [f"self_attn.{x}_proj" for x in "qkvo"]
    matrices += [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
    shapes = {"embed_tokens": (len(tokens), 64), "norm": (64,)}
    shapes |= {f"layers.0.{name}": (64, 64) for name in matrices}
    shapes |= {f"layers.0.{name}_layernorm": (64,) for name in ("input", "post_attention")}
    random = np.random.default_rng(0)
    tensors = {
        f"model.{name}.weight": random.normal(0, 0.1, shape).astype(ml_dtypes.bfloat16)
        for name, shape in shapes.items()
    }
    save_file(tensors, folder / "model.safetensors")
    return folder


def write_gguf(folder, template):
    convert(
        write_checkpoint(folder, template),
        named_model("SmolLM2-135M-Instruct"),
        folder / "tiny.gguf",
        lambda *_: None,
    )
    return folder / "tiny.gguf"


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    return write_checkpoint(tmp_path_factory.mktemp("checkpoint"), PLAIN_TEMPLATE)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return write_gguf(tmp_path_factory.mktemp("plain"), PLAIN_TEMPLATE)


@pytest.fixture(scope="session")
def tiny_with_tools(tmp_path_factory):
    return write_gguf(tmp_path_factory.mktemp("tools"), TOOL_TEMPLATE)


@pytest.fixture
def declare(telo):
    def declare(model, **fields):
        head = {"kind": "Local.Model", "metadata": {"name": "Tiny"}}
        telo.declare(json.dumps({**head, "model": str(model), "threads": 1, **fields}))
        return telo["Tiny"]

    return declare


@pytest.fixture
def workers():
    """Lists the worker processes under this one."""

    def workers():
        found = []
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if ".local.workers." in " ".join(child.cmdline()):
                    found.append(child)
        return found

    earlier = workers()
    return lambda: [worker for worker in workers() if worker not in earlier]


@pytest.fixture
def wait_until():
    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait_until


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "models"


@pytest.fixture
def hub(cache, tmp_path, monkeypatch):
    server = Hub(("127.0.0.1", 0), HubHandler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    yield server
    server.gate.set()
    server.shutdown()
    server.server_close()


class Hub(ThreadingHTTPServer):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        #: By repository, then by file name.
        self.files = {}
        self.requests = []
        self.token = None
        #: While it is clear, a download of weights stops halfway and sets `halfway`.
        self.gate = threading.Event()
        self.gate.set()
        self.halfway = threading.Event()

    def downloads(self):
        gets = (path for method, path in self.requests if method == "GET" and "/resolve/" in path)
        return [path.partition("/resolve/")[2].partition("/")[2] for path in gets]


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        hub.requests.append((self.command, path))
        owner, name, action, _, *file = (path.removeprefix("/api/models") + "///").split("/")[1:]
        files = hub.files.get(f"{owner}/{name}")
        if files is None:
            self.send(404, b"", {"X-Error-Code": "RepoNotFound"})
        elif action == "tree":
            listing = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in files]
            self.send(200, json.dumps(listing).encode(), {})
        elif hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            self.send(401, b"", {"X-Error-Code": "GatedRepo"})
        else:
            body = files["/".join(file).rstrip("/")]
            headers = {"ETag": hashlib.sha256(body).hexdigest(), "X-Repo-Commit": "a" * 40}
            self.send(200, body, headers, gated=path.endswith((".gguf", ".safetensors")))

    do_HEAD = do_GET

    def send(self, status, body, headers, gated=False):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            with suppress(ConnectionError):
                self.wfile.write(body[: len(body) // 2])
                if gated:
                    self.server.halfway.set()
                    self.server.gate.wait()
                self.wfile.write(body[len(body) // 2 :])

    def log_message(self, *_):
        pass
