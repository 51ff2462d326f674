"""The Berkeley Function Calling Leaderboard: is the model's first move the expected calls?"""

import json
import re
from argparse import Namespace
from collections.abc import Iterator
from itertools import permutations
from typing import Any

from public_sets import read_from_wheel, sample

from telo_jupyter import Telo

WHEEL = "bfcl-eval==2026.3.23"
FILES = {
    "simple": "BFCL_v4_simple_python.json",
    "multiple": "BFCL_v4_multiple.json",
    "parallel": "BFCL_v4_parallel.json",
    "irrelevance": "BFCL_v4_irrelevance.json",
}
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
#: Among an argument's accepted values, it means that the argument may be left out.
OMITTED = ""


def run(telo: Telo, name: str, arguments: Namespace) -> Iterator[tuple[bool, str]]:
    answers = [] if name == "irrelevance" else read(f"possible_answer/{FILES[name]}")
    expected = {answer["id"]: answer["ground_truth"] for answer in answers}
    # Where the right answer is in words, its start is enough, and the rest takes long.
    options = {"maxTokens": 48} if name == "irrelevance" else {}
    for question in sample(read(FILES[name]), arguments):
        tools = [
            tool | {"parameters": json_schema(tool["parameters"])} for tool in question["function"]
        ]
        result = telo["Model"].invoke(
            messages=question["question"][0], tools=tools, options=options
        )
        made = result.messages[-1].get("toolCalls", [])
        calls = [{call["name"]: call.get("arguments")} for call in made]
        is_right = are_expected(calls, expected.get(question["id"], []))
        yield is_right, f"{question['id']} {calls or repr(result.text[:100])}"


def read(name: str) -> list[Any]:
    lines = read_from_wheel(WHEEL, f"bfcl_eval/data/{name}").splitlines()
    return [json.loads(line) for line in lines]


def json_schema(schema: Any) -> Any:
    """BFCL gives types Python's names."""
    if not isinstance(schema, dict):
        return schema
    converted = {key: json_schema(value) for key, value in schema.items()}
    if isinstance(kind := schema.get("type"), str):
        converted["type"] = JSON_TYPES.get(kind, kind)
    return converted


def are_expected(calls: list[Any], expected: list[Any]) -> bool:
    """In any order, with none missing and none extra."""
    accepted = [{name: [fields] for name, fields in call.items()} for call in expected]
    return len(calls) == len(accepted) and any(
        matches(list(order), accepted) for order in permutations(calls)
    )


def matches(value: Any, accepted: Any) -> bool:
    """An accepted object lists the values that each of its fields may have."""
    match value, accepted:
        case dict(), dict():
            return value.keys() <= accepted.keys() and all(
                any(matches(value.get(key, OMITTED), option) for option in options)
                for key, options in accepted.items()
            )
        case list(), list():
            return len(value) == len(accepted) and all(map(matches, value, accepted))
        case str(), str():
            return comparable(value) == comparable(accepted)
    return bool(value == accepted)


def comparable(text: str) -> str:
    """BFCL ignores case, spaces and some punctuation."""
    return re.sub(r"[ ,./_*^-]", "", text).lower().replace("'", '"')
