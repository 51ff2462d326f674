import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys

import httpx2
import psutil
import pytest

from telo_jupyter import InvokeError

ENDLESS = {"ignoreEos": True, "maxTokens": 8000, "grammar": 'root ::= "a"+'}


def saying(text):
    """Inputs that make a model with random weights say `text`."""
    return {"prompt": "Hi", "options": {"grammar": f"root ::= {json.dumps(text)}"}}


def failure(model, **inputs):
    with pytest.raises(InvokeError) as caught:
        model.invoke(**(inputs or {"prompt": "Hi"}))
    error = caught.value
    assert error.message.startswith("Tiny (Local.Model)")
    assert 2 <= len(error.message.splitlines()) <= 4
    return error


def test_a_file_beside_the_notebook_streams_an_answer(declare, tiny, tmp_path):
    shutil.copy(tiny, tmp_path / "my modèle.gguf")
    *deltas, finish = declare("my modèle.gguf").stream(**saying("Olá"))
    assert [part["delta"] for part in deltas] == ["O", "l", "á"]
    assert finish["finishReason"] == "stop"
    assert finish["usage"]["promptTokens"] > 0


def test_declaring_starts_and_imports_nothing(cache):
    program = """
import sys, psutil, telo_jupyter
telo = telo_jupyter.Telo()
telo.declare("{kind: Local.Model, metadata: {name: Smol}}")
print(telo["Smol"].snapshot()["model"], psutil.Process().children())
print(sys.modules.keys() & {"openai", "xllamacpp", "huggingface_hub", "gguf", "numpy"})
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "granite-4.0-350m []\nset()\n"
    assert not cache.exists()


def test_a_missing_package_names_the_extra(declare, tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    assert "'local' extra" in failure(declare(tiny)).message


def test_answers_are_finite_and_options_are_layered(declare, tiny):
    endless = {"ignoreEos": True, "grammar": 'root ::= "a"+'}
    answer = declare(tiny).invoke(prompt="Hi", options=endless)
    assert (answer.finish_reason, len(answer.text)) == ("length", 4096)
    model = declare(tiny, options={**endless, "maxTokens": 5})
    assert model.invoke(prompt="Hi").text == "aaaaa"
    assert model.invoke(prompt="Hi", options={"max_tokens": 2}).text == "aa"


def test_a_schema_binds_even_a_model_that_knows_nothing(declare, tiny):
    colour = {"enum": ["red", "green"]}
    schema = {"type": "object", "properties": {"colour": colour}, "required": ["colour"]}
    answer = declare(tiny).invoke(prompt="Hi", schema={**schema, "additionalProperties": False})
    assert answer.value in ({"colour": "red"}, {"colour": "green"})


def test_a_control_token_in_a_prompt_stays_text(declare, tiny):
    model = declare(tiny, options={"maxTokens": 1})
    control, ordinary = (
        model.invoke(prompt=text).usage.prompt_tokens for text in ("<|im_end|>", "<|im_odd|>")
    )
    assert control == ordinary + len("\N{ZERO WIDTH SPACE}".encode())


def test_an_image_is_refused(declare, tiny, workers):
    image = {"type": "image", "data": "iVBORw0KGgo=", "mediaType": "image/png"}
    error = failure(declare(tiny), messages=[{"role": "user", "content": [image]}])
    assert "the prompt holds an image" in error.message
    assert not workers()


def test_limits_of_the_context_are_named(declare, tiny):
    error = failure(declare(tiny, contextSize=256), prompt="word " * 100)
    assert error.code == "ERR_CONTEXT_LENGTH"
    assert "256 tokens" in error.message and "contextSize" in error.message
    assert "allows 8192 tokens" in failure(declare(tiny, contextSize=10_000)).message


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: b"<!doctype html>", "it is a web page"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda data: data[:500], "incomplete or damaged"),
        (lambda data: data[:-5000], "incomplete or damaged"),
        (lambda data: data.replace(b"llama", b"alpac"), "unknown model architecture: 'alpac'"),
    ],
)
def test_a_bad_file_is_explained(declare, tiny, tmp_path, workers, damage, cause):
    (tmp_path / "bad.gguf").write_bytes(damage(tiny.read_bytes()))
    error = failure(declare("bad.gguf"))
    assert error.code == "ERR_MODEL_LOAD_FAILED"
    assert cause in error.message and "bad.gguf" in error.message
    assert not workers()


def test_a_misspelt_model_gets_a_suggestion(declare, tiny):
    assert "Did you mean 'tiny.gguf'?" in failure(declare(tiny.with_name("tini.gguf"))).message
    assert "Did you mean 'SmolLM2-135M-Instruct'?" in failure(declare("smollm2-135m")).message


def test_the_server_is_private(declare, tiny, workers, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-children")
    monkeypatch.setenv("HF_TOKEN", "not-for-children")
    (tmp_path / "xllamacpp.py").write_text("raise SystemExit")
    declare(tiny).invoke(**saying("a"))
    (worker,) = workers()
    assert "not-for-children" not in str([worker.environ(), worker.parent().environ()])
    assert worker.cmdline()[1:] == ["-P", "-m", "telo_jupyter.modules.local.workers.serve"]
    assert os.getsid(worker.pid) == worker.ppid() != os.getsid(0)
    ((host, port),) = (c.laddr for c in worker.net_connections() if c.status == "LISTEN")
    assert host == "127.0.0.1"
    reply = httpx2.post(f"http://{host}:{port}/v1/chat/completions", json={}, trust_env=False)
    assert reply.status_code == 401


def test_a_crash_fails_one_call_and_the_next_starts_afresh(declare, tiny, workers):
    model = declare(tiny)
    stream = model.stream(prompt="Hi", options=ENDLESS)
    next(stream)
    workers()[0].send_signal(signal.SIGSEGV)
    with pytest.raises(InvokeError, match=r"Tiny .* crashed \(Segmentation fault") as caught:
        list(stream)
    assert caught.value.code == "ERR_MODEL_CRASHED"
    assert model.invoke(**saying("back")).text == "back"


def test_a_crash_between_calls_goes_unnoticed(declare, tiny, workers, wait_until):
    model = declare(tiny)
    model.invoke(**saying("a"))
    (worker,) = workers()
    worker.kill()
    wait_until(lambda: not worker.is_running())
    assert model.invoke(**saying("back")).text == "back"


def test_concurrent_calls_share_one_process(declare, tiny, workers):
    model = declare(tiny)

    async def ask_all():
        return await asyncio.gather(*(model.ainvoke(**saying(f"n{n}")) for n in range(40)))

    assert [answer.text for answer in asyncio.run(ask_all())] == [f"n{n}" for n in range(40)]
    assert len(workers()) == 1


def test_a_paused_or_closed_stream_holds_up_no_call(declare, tiny, workers):
    model = declare(tiny)
    paused = model.stream(**saying("outer"))
    next(paused)
    started = workers()
    assert model.invoke(**saying("inner")).text == "inner"
    closed = model.stream(prompt="Hi", options=ENDLESS)
    next(closed)
    closed.close()
    assert model.invoke(**saying("after")).text == "after"
    assert "".join(part.get("delta", "") for part in paused) == "uter"
    assert workers() == started


def test_removing_the_model_ends_its_process(declare, telo, tiny, workers, wait_until):
    declare(tiny).invoke(**saying("a"))
    assert workers()
    telo.remove("Tiny")
    wait_until(lambda: not workers())


@pytest.mark.parametrize("forks", [False, True])
def test_the_process_ends_with_a_killed_parent(tiny, workers, wait_until, forks):
    program = f"""
import os, sys, telo_jupyter
telo = telo_jupyter.Telo()
telo.declare("{{kind: Local.Model, metadata: {{name: M}}, threads: 1, model: '{tiny}'}}")
telo["M"].invoke(**{saying("a")})
if not {forks} or os.fork():
    print(flush=True)
sys.stdin.read()
os._exit(0)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        parent.stdout.readline()
        (worker,) = workers()
        parent.kill()
        wait_until(lambda: has_ended(worker))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
