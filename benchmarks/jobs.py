"""The jobs. Each takes a fresh kernel, checks the answer, and gives its figures by name."""

from __future__ import annotations

import json
from hashlib import sha256
from pathlib import Path
from statistics import median

import server
from contenders import MODEL, TELO, Contender, Task
from kernel import Cost, JobFailedError, Kernel

Figures = dict[str, float]

_CALLS_A_TURN = 40
_RECORDED_CALLS = 200
_LOCAL_TOKENS = 200
_LOCAL_PROMPT = "Tell a long story about a lighthouse."
# The calls run on the "telo" thread. Every other thread draws, or sends what was drawn.
_DISPLAY_CLOCK = """
from telo_jupyter.runtime.execute import bridge

async def calling_seconds():
    return time.thread_time()

def display_seconds():
    return time.process_time() - bridge.run(calling_seconds)
"""
# Fills the cache as a batch does, but with no server: 100,000 real requests would take minutes.
_FILL_THE_CACHE = """
import sys
from telo_jupyter import Telo
from telo_jupyter.modules.ai.chat.call import ChatCall

async def send(call):
    yield {"type": "text-delta", "delta": "Kept " + call.request["messages"][-1]["content"]}
    usage = {"promptTokens": 12, "completionTokens": 5, "totalTokens": 17}
    yield {"type": "finish", "finishReason": "stop", "usage": usage}

ChatCall.send = send
with Telo() as telo:
    telo.declare(sys.argv[1])
    telo["Bot"].map(range(int(sys.argv[2])), prompt=lambda n: f"row {n}")
"""
_CANDIDATE = """
---
kind: Ai.Prompt
metadata: {name: NAME}
model: !ref Gpt
system: You are NAME.
template: ${{ inputs.text }}
schema: {enum: [red, green, blue]}
"""
_LABELLED_TABLE = """
import pandas as pd
labels = [["red", "green", "blue"][n % 3] for n in range(COUNT)]
table = pd.DataFrame({"text": [f"{x} row {n}" for n, x in enumerate(labels)], "label": labels})
"""
_FILL_FOR_AN_EVALUATION = (
    _LABELLED_TABLE
    + """
import random, sys
from telo_jupyter import Telo
from telo_jupyter.modules.ai.chat.call import ChatCall

async def send(call):
    luck = random.Random(str(call.request["messages"]))
    label, sureness = call.request["messages"][-1]["content"].split()[0], luck.uniform(0.6, 1)
    if luck.random() > sureness:
        label = "blue" if label == "red" else "red"
    yield {"type": "text-delta", "delta": f'"{label}"'}
    usage = {"promptTokens": 12, "completionTokens": 5, "totalTokens": 17}
    scores = [{"value": label, "probability": sureness}]
    yield {"type": "finish", "finishReason": "stop", "usage": usage, "probabilities": scores}

ChatCall.send = send
with Telo() as telo:
    telo.declare(sys.argv[1])
    telo.evaluate("A,B,C", table, expected="label", confidence=True)
"""
)
_PEAK_MEMORY = (
    "resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == 'darwin' else 1024)"
)


def first_answer(kernel: Kernel, contender: Contender) -> Figures:
    kernel.run("prompt = 'hello'")
    cost = kernel.run(*contender.start, contender.first)
    _expect_shown(cost, server.echo("hello"))
    return {"seconds": cost.seconds}


def first_agent_run(kernel: Kernel, contender: Contender, count: int) -> Figures:
    """From nothing imported to the end of the run."""
    task = contender.agent
    kernel.run(f"prompt = 'count to {count}'")
    cost = kernel.run(*contender.start, *task.setup, task.cell)
    kernel.expect(task.answer, f"Counted to {count}")
    return {"seconds": cost.seconds}


def warm_up(kernel: Kernel, contender: Contender) -> None:
    kernel.run(*contender.start)
    _time_calls(kernel, contender.ask, "warm-up", 20)


def warm_call(kernel: Kernel, contender: Contender) -> Figures:
    return {"seconds": _time_calls(kernel, contender.ask, "question", _CALLS_A_TURN)}


def deltas(kernel: Kernel, contender: Contender, count: int, spread: int = 0) -> Figures:
    task = _ready(kernel, contender, contender.stream, "prompt = 'stream 100 over 0'")
    kernel.run(f"prompt = 'stream {count} over {spread}'")
    cost = kernel.measure(task.cell)
    kernel.expect(f"{task.answer}.strip()", "".join(server.deltas(count)).strip())
    _expect_shown(cost, "residuals")
    return {"seconds": cost.seconds, "cpu": cost.cpu, "bytes": cost.bytes}


def steps(kernel: Kernel, contender: Contender, count: int) -> Figures:
    task = _ready(kernel, contender, contender.agent, "prompt = 'count to 2'")
    cost = _count(kernel, task, count)
    return {"seconds": cost.seconds, "bytes": cost.bytes}


def steps_shown(kernel: Kernel, count: int) -> Figures:
    """Only the display is timed: the protocol resends the whole conversation at each step."""
    task = _ready(kernel, TELO, TELO.agent, "prompt = 'count to 2'")
    kernel.run(_DISPLAY_CLOCK, "before = display_seconds()")
    cost = _count(kernel, task, count)
    return {"cpu": kernel.value("display_seconds() - before"), "bytes": cost.bytes}


def rows(kernel: Kernel, contender: Contender, count: int, wait: float) -> Figures:
    task = _ready(kernel, contender, contender.batch, "prompts = ['warm', 'up']")
    cost = _run_rows(kernel, task, count, wait)
    return {"seconds": cost.seconds, "cpu": cost.cpu}


def turn_the_cache_off(kernel: Kernel) -> None:
    kernel.run("%env TELO_CACHE=off")


def limited_rows(kernel: Kernel, count: int, per_second: int, is_declared: bool) -> Figures:
    _ready(kernel, TELO, TELO.batch, "prompts = ['warm', 'up']")
    model = {"kind": "AiOpenai.OpenaiModel", "metadata": {"name": "Limited"}, "model": MODEL}
    if is_declared:
        model["rateLimit"] = {"requestsPerMinute": per_second * 60}
    job = kernel.folder.name
    kernel.run(
        "%%telo\n" + json.dumps(model),
        f"prompts = [f'limit {per_second} for {job} row {{n}}' for n in range({count})]",
    )
    cost = kernel.run("%%ai_map Limited prompts --into r --concurrency 32\n${{ row }}")
    _expect_each_row(kernel, "list(r.text)", server.echo(""))
    kernel.run(f"r = %ai_text Bot refusals of {job}")
    refusals = kernel.value("int(r.text)")
    return {"share": count / cost.seconds / per_second, "refused": refusals / (count + refusals)}


def cached_rows(kernel: Kernel, count: int) -> Figures:
    """Another process fills the cache, so the peak of memory is the reading kernel's alone."""
    task = _ready(kernel, TELO, TELO.batch, "prompts = ['warm', 'up']")
    arguments = ["-c", _FILL_THE_CACHE, TELO.start[-1].removeprefix("%%telo\n"), str(count)]
    kernel.run(
        "import resource, subprocess, sys",
        f"subprocess.run([sys.executable, *{arguments!r}], check=True)",
        f"prompts = [f'row {{n}}' for n in range({count})]",
    )
    cost = kernel.run(task.cell)
    memory = kernel.value(_PEAK_MEMORY)
    _expect_each_row(kernel, task.answer, "Kept ")
    return {"seconds": cost.seconds, "memory": memory}


def cached_evaluation(kernel: Kernel, count: int) -> Figures:
    """Three candidates, each right on about four rows in five, with every answer in the cache."""
    prompts = "".join(_CANDIDATE.replace("NAME", name) for name in "ABC")
    kernel.run(*TELO.start, "%%telo" + prompts, _LABELLED_TABLE.replace("COUNT", str(count)))
    declarations = TELO.start[-1].removeprefix("%%telo\n") + prompts
    script = _FILL_FOR_AN_EVALUATION.replace("COUNT", str(count))
    kernel.run(
        "import subprocess, sys",
        f"subprocess.run([sys.executable, '-c', {script!r}, {declarations!r}], check=True)",
        "%ai_eval A,B,C table[:50] --expected label --confidence",
    )
    cost = kernel.measure("%ai_eval A,B,C table --expected label --confidence --into r")
    kernel.expect("[x.cached for x in r.results()]", [count] * 3)
    kernel.expect("r.summary.score.between(0.75, 0.85).tolist()", [True] * 3)
    _expect_shown(cost, "Accuracy against the share of rows kept")
    return {"seconds": cost.seconds, "cpu": cost.cpu, "saved": len(json.dumps(cost.outputs))}


def rows_memory(kernel: Kernel, count: int) -> Figures:
    task = _ready(kernel, TELO, TELO.batch, "prompts = ['warm', 'up']")
    kernel.run("import tracemalloc; tracemalloc.start()")
    _run_rows(kernel, task, count, 0)
    return {"bytes": kernel.value("tracemalloc.get_traced_memory()[1]")}


def resources(kernel: Kernel, count: int, per_cell: int) -> Figures:
    kernel.run(*TELO.start)
    documents = [
        f"kind: Ai.Text\nmetadata: {{name: Bot{n}}}\nmodel: !ref Gpt\nsystem: Be number {n}.\n"
        for n in range(count)
    ]
    groups = [documents[start : start + per_cell] for start in range(0, count, per_cell)]
    cost = kernel.measure(*("%%telo\n" + "---\n".join(group) for group in groups))
    kernel.run("from telo_jupyter import current", f"r = %ai_text Bot{count - 1} hello")
    kernel.expect("(len(list(current())), r.text)", (count + 2, server.echo("hello")))
    return {"cpu": cost.cpu, "bytes": cost.bytes}


def replay(kernel: Kernel, entries: int) -> Figures:
    """A replayed call, from a recording whose real entries are spread among made-up ones."""
    kernel.run(*TELO.start, "%telo record real.jsonl")
    _time_calls(kernel, TELO.ask, "question", _RECORDED_CALLS)
    real = (kernel.folder / "real.jsonl").read_text().splitlines()
    key, stride = json.loads(real[0])["key"], entries // len(real)
    with (kernel.folder / "padded.jsonl").open("w") as file:
        for n in range(entries):
            made_up = real[0].replace(key, sha256(b"%d" % n).hexdigest()[: len(key)])
            print(made_up if n % stride else real[n // stride], file=file)
    opening = kernel.run("%telo record padded.jsonl --mode replay").seconds
    seconds = _time_calls(kernel, TELO.ask, "question", _RECORDED_CALLS)
    kernel.expect("r.replayed", True)
    return {"seconds": seconds, "opening": opening}


def load_local_model(kernel: Kernel, model: Path) -> None:
    options = {"temperature": 0, "top_p": 1, "ignore_eos": True}
    fields = {"kind": "Local.Model", "metadata": {"name": "Smol"}, "model": str(model)}
    kernel.run("%load_ext telo_jupyter", "%%telo\n" + json.dumps({**fields, "options": options}))
    kernel.run("%ai_stream Smol -o maxTokens=8 Hello")


def local_stream(kernel: Kernel) -> Figures:
    cost = kernel.run(f"%ai_stream Smol --into r -o maxTokens={_LOCAL_TOKENS} {_LOCAL_PROMPT}")
    kernel.expect("r.usage.completion_tokens", _LOCAL_TOKENS)
    return {"rate": _LOCAL_TOKENS / cost.seconds}


def load_local_engine(kernel: Kernel, model: Path) -> None:
    """The same engine, file and threads in the kernel's own process, showing nothing."""
    kernel.run(f"""import loky, xllamacpp
params = xllamacpp.CommonParams()
params.model.path, params.hostnames, params.verbosity = {str(model)!r}, ["127.0.0.1"], 0
params.n_ctx, params.warmup = 8192, False
params.cpuparams.n_threads = loky.cpu_count(only_physical_cores=True)
params.cpuparams_batch.n_threads = params.cpuparams.n_threads
engine = xllamacpp.Server(params)

def ask(prompt, tokens):
    options = dict(temperature=0, top_p=1, ignore_eos=True, max_tokens=tokens)
    messages = [dict(role="user", content=prompt)]
    return engine.handle_chat_completions(dict(messages=messages, **options))

r = ask("Hello", 8)
""")


def local_engine(kernel: Kernel) -> Figures:
    cost = kernel.run(f"r = ask({_LOCAL_PROMPT!r}, {_LOCAL_TOKENS})")
    kernel.expect("r['usage']['completion_tokens']", _LOCAL_TOKENS)
    return {"rate": _LOCAL_TOKENS / cost.seconds}


def _ready(kernel: Kernel, contender: Contender, task: Task | None, small: str) -> Task:
    """Run `task` once on a small input, so that nothing is left to import."""
    assert task is not None
    kernel.run(*contender.start, *task.setup, small, task.cell)
    return task


def _time_calls(kernel: Kernel, task: Task, topic: str, count: int) -> float:
    prompts = [f"{topic} {n}" for n in range(count)]
    kernel.run(f"""seconds, answers = [], []
for prompt in {prompts!r}:
    started = time.perf_counter()
    {task.cell}
    seconds.append(time.perf_counter() - started)
    answers.append({task.answer})
""")
    kernel.expect("answers", [*map(server.echo, prompts)])
    return median(kernel.value("seconds"))


def _count(kernel: Kernel, task: Task, count: int) -> Cost:
    kernel.run(f"prompt = 'count to {count}'")
    cost = kernel.run(task.cell)
    kernel.expect(task.answer, f"Counted to {count}")
    return cost


def _run_rows(kernel: Kernel, task: Task, count: int, wait: float) -> Cost:
    kernel.run(f"prompts = [f'wait {wait} for row {{n}}' for n in range({count})]")
    cost = kernel.measure(task.cell)
    _expect_each_row(kernel, task.answer, server.echo(""))
    if "reused" in cost.shown:
        raise JobFailedError("Rows came from the cache, so their requests were not measured.")
    return cost


def _expect_each_row(kernel: Kernel, answers: str, start: str) -> None:
    kernel.expect(f"{answers} == [{start!r} + each for each in prompts]", True)


def _expect_shown(cost: Cost, text: str) -> None:
    if text not in cost.shown:
        raise JobFailedError(f"{text!r} was not shown: {cost.shown[-500:]!r}")
