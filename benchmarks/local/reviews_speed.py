"""How fast `%%ai_map` labels film reviews, beside llama.cpp alone.

The ways take short turns on the same rows, so that other load slows them alike.
"""

import math
import os
import secrets
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import reviews
from loky import cpu_count

from telo_jupyter import Telo
from telo_jupyter.modules.local.labels import rule_for_choices
from telo_jupyter.modules.local.serving.slots import SLOTS
from telo_jupyter.modules.local.sources import DEFAULT_CONTEXT_SIZE, HubModel, locate
from telo_jupyter.plugin import compact_json

ROWS = 96
TURN = 32
#: The slowest way gets every fourth row.
GRAMMAR_STEP = 4
WORDING = reviews.Wording()
LABELS = [*WORDING.fresh, *WORDING.rotten]
#: The words in which `Local.Model` shows the choices, and any other schema.
CHOICES = rule_for_choices(WORDING.schema)
SCHEMA = f"Answer in JSON that fits this schema: {compact_json(WORDING.schema)}"


class Engine:
    """llama.cpp in this process, with nothing of ours in between."""

    def __init__(self, arguments: Namespace, slots: int) -> None:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")  # As `Local.Model` has it.
        import xllamacpp

        source = locate(arguments.model, Path.cwd())
        params = xllamacpp.CommonParams()
        params.model.path = str(source.cached_file() if isinstance(source, HubModel) else source)
        params.hostnames, params.api_keys = ["127.0.0.1"], [secrets.token_hex(24)]
        params.verbosity, params.cache_ram_mib = 1, 0
        params.n_ctx, params.n_parallel, params.kv_unified = DEFAULT_CONTEXT_SIZE, slots, True
        for pool in (params.cpuparams, params.cpuparams_batch):
            pool.n_threads = arguments.threads or cpu_count(only_physical_cores=True)
        self._server = xllamacpp.Server(params)
        self._slots = slots

    def write(self, texts: list[str]) -> list[str]:
        answer = {"type": "json_schema", "json_schema": {"schema": WORDING.schema}}
        return [
            self._ask(SCHEMA, text, response_format=answer)["message"]["content"] for text in texts
        ]

    def score(self, texts: list[str]) -> list[str]:
        with ThreadPoolExecutor(self._slots) as pool:
            return list(pool.map(self._score, texts))

    def _score(self, text: str) -> str:
        begun = {"role": "assistant", "content": "Label:"}
        choice = self._ask(CHOICES, text, begun, max_tokens=1, logprobs=True, top_logprobs=20)
        listed = choice["logprobs"]["content"][0]["top_logprobs"]
        chances = {each["token"]: each["logprob"] for each in listed}
        return max(LABELS, key=lambda label: chances.get(f" {label}", -math.inf))

    def _ask(self, rule: str, text: str, *begun: dict, **options: object) -> dict:
        system = {"role": "system", "content": f"{WORDING.system}\n\n{rule}"}
        messages = [system, {"role": "user", "content": WORDING.lead + text}, *begun]
        body = {"messages": messages, "temperature": 0, **options}
        return self._server.handle_chat_completions(body)["choices"][0]


def run(telo: Telo, name: str, arguments: Namespace) -> Iterator[tuple[bool, str]]:
    """A row counts as right if `%%ai_map` and the engine alone give it the same label."""
    table, shell = reviews.load(arguments, ROWS), reviews.notebook(telo, WORDING)
    reviews.label(shell, WORDING, table[:1])  # Fetches the model.
    single, several = Engine(arguments, 1), Engine(arguments, SLOTS)
    ways = {
        "%%ai_map": lambda rows: reviews.label(shell, WORDING, rows),
        "engine, scored one at a time": lambda rows: single.score(list(rows.text)),
        f"engine, scored {SLOTS} at a time": lambda rows: several.score(list(rows.text)),
        "engine, JSON under a grammar": lambda rows: single.write(list(rows.text)[::GRAMMAR_STEP]),
    }
    for way in ways.values():
        way(table[-SLOTS:])
    seconds, counts = Counter(), Counter()
    for start in range(0, len(table), TURN):
        answers = []
        for title, way in ways.items():
            started = time.perf_counter()
            answers.append(way(table[start : start + TURN]))
            seconds[title] += time.perf_counter() - started
            counts[title] += len(answers[-1])
        for ours, theirs in zip(answers[0], answers[1], strict=True):
            yield ours == theirs, f"{ours}, and the engine alone: {theirs}"
    ours = seconds["%%ai_map"] / counts["%%ai_map"]
    for title in ways:
        each = seconds[title] / counts[title]
        print(f"{title}: {each:.3f} s a row, {each / ours:.2f} times as long as %%ai_map")
