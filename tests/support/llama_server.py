"""llama.cpp's own server on loopback, which speaks all three protocols.

with llama_server(key) as address: ...
"""

import asyncio
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

# SmolLM2's own template drops tools. llama.cpp derives a grammar and a parser from this one.
# A forced call may still follow any amount of prose, so two examples show the model the way.
TEMPLATE = r"""
{%- if tools %}
{{- '<|im_start|>system\nYou can call these functions:\n' }}
{%- for tool in tools %}{{- tool.function | tojson }}{{- '\n' }}{%- endfor %}
{{- '<|im_end|>\n' }}
{%- for city in ['Oslo', 'Rome'] %}
{{- '<|im_start|>user\nPopulation of ' + city + '?<|im_end|>\n<|im_start|>assistant\n' }}
{{- '<tool_call>\n{"name": "' + tools[0].function.name + '", "arguments": {"city": "' + city }}
{{- '"}}\n</tool_call><|im_end|>\n' }}
{%- endfor %}
{%- endif %}
{%- for message in messages %}
{{- '<|im_start|>' + message.role + '\n' }}
{%- if message.content %}{{- message.content }}{%- endif %}
{%- for call in message.tool_calls or [] %}
{{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' }}
{{- call.function.arguments | tojson }}{{- '}\n</tool_call>' }}
{%- endfor %}
{{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{- '<|im_start|>assistant\n' }}{%- endif %}
"""


def model_file(name):
    from telo_jupyter.modules.local.prepare import prepare

    return asyncio.run(prepare(name, Path.cwd(), lambda _: None, os.environ.get))


def smollm_file():
    return model_file("SmolLM2-135M-Instruct")


def llama_server(key):
    return _started(smollm_file(), key)


def embedding_server(name):
    """It needs no key."""
    return _started(model_file(name), "", "embedding")


@contextmanager
def _started(*arguments):
    command = [sys.executable, __file__, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as child:
        try:
            yield next(line.strip() for line in child.stdout if line.startswith("http://"))
        finally:
            child.kill()


def _serve(path, key, mode="chat"):
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = path
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key] if key else []
    params.embedding = mode == "embedding"
    params.chat_template = TEMPLATE
    params.n_ctx = 1024
    params.ui = params.warmup = False
    params.verbosity = 1
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    # Ends with the test run, however that ends.
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
