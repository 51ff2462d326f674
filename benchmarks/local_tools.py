"""Score a local model's tool use: python benchmarks/local_tools.py [MODEL]"""

from __future__ import annotations

import argparse
import json
import re
import time
from collections import defaultdict
from statistics import median
from typing import Any

from local_tools_questions import DEVELOPMENT, HELD_OUT, Call, Question

from telo_jupyter import Result, Telo, TeloError

AGENT = """
kind: Python.Tools
metadata: {name: Tools}
functions: [%s]
---
kind: Ai.Agent
metadata: {name: Agent}
model: !ref Model
toolProviders: [{provider: !ref Tools}]
"""
GROUPS = {0: "no call", 1: "one call", 2: "two calls"}


def comparable(call: Call) -> str:
    """As the tools read it: case, a plural and the order of a sum or product do not matter."""
    name, arguments = call
    values = {
        key: value.lower().removesuffix("s") if isinstance(value, str) else float(value)
        for key, value in arguments.items()
    }
    return repr((name, sorted(values.values() if name in ("add", "multiply") else values.items())))


def calls_of(result: Result) -> list[Call]:
    calls = [call for message in result.messages for call in message.get("toolCalls", ())]
    return [(call["name"], call.get("arguments", {})) for call in calls]


def is_right(question: Question, result: Result) -> bool:
    text = re.sub(r"(?<=\d),(?=\d{3})", "", result.text)
    return (
        sorted(map(comparable, calls_of(result))) == sorted(map(comparable, question.calls))
        and result.finish_reason == "stop"
        and re.search(question.answer, text, re.IGNORECASE | re.DOTALL) is not None
    )


def score(model: str, sets: dict[str, list[Question]], threads: int | None) -> None:
    questions = [(name, question) for name, members in sets.items() for question in members]
    names: dict[str, Any] = {tool.__name__: tool for _, q in questions for tool in q.tools}
    outcomes, seconds = defaultdict(list), []
    fields = {"model": model, "options": {"seed": 0}} | ({"threads": threads} if threads else {})
    with Telo(names) as telo:
        telo.declare(json.dumps({"kind": "Local.Model", "metadata": {"name": "Model"}, **fields}))
        for name, question in questions:
            telo.declare(AGENT % ", ".join(tool.__name__ for tool in question.tools))
            started = time.perf_counter()
            try:
                result = telo["Agent"].invoke(prompt=question.text)
                right, said = is_right(question, result), f"{calls_of(result)} {result.text!r}"
            except TeloError as error:
                right, said = False, repr(error)
            seconds.append(time.perf_counter() - started)
            outcomes[name, len(question.calls)].append(right)
            print(f"{'right' if right else 'WRONG'} {question.text}\n      {said}", flush=True)
    for (name, size), group in sorted(outcomes.items()):
        print(f"{name}, {GROUPS[size]}: {sum(group)} of {len(group)}")
    print(f"median seconds per question: {median(seconds):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="SmolLM2-360M-Instruct")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    score(arguments.model, {"development": DEVELOPMENT, "held out": HELD_OUT}, arguments.threads)
