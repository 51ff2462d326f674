import dataclasses
import itertools
import json
import sqlite3
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest

NOTE = "\n[Cut: these are the first 16,000 characters of a much longer result.]"
KEY = "made-up-0451-" + "Zq7" * 200


@dataclasses.dataclass
class Record:
    values: object


def start_of(value):
    return json.dumps(value, separators=(",", ":"))[:16_000]


@pytest.mark.parametrize(
    ("make", "start"),
    [
        (lambda: np.arange(5_000_000), list(range(5000))),
        (lambda: np.arange(5_000_000).reshape(2, -1), [list(range(5000))]),
        (lambda: np.arange(5_000_000).reshape(-1, 2), [[n, n + 1] for n in range(0, 5000, 2)]),
        (lambda: Record(np.arange(5_000_000)), {"values": list(range(5000))}),
        (lambda: ["word"] * 5_000_000, ["word"] * 5000),
        (lambda: [{"type": "row"}] * 1_000_000, [{"type": "row"}] * 5000),
        (lambda: dict.fromkeys(range(500_000), "word"), dict.fromkeys(range(5000), "word")),
        (lambda: {"text": "x" * 40_000_000}, {"text": "x" * 16_000}),
        (lambda: [bytes(40_000_000)], ["A" * 16_000]),
    ],
)
def test_a_large_value_is_converted_only_at_its_start(returned, make, start):
    value = make()
    returned(list)  # Imports are not what is measured.
    tracemalloc.start()
    try:
        content = returned(lambda: value).content
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert content == start_of(start) + NOTE
    assert peak < 15_000_000


def test_a_result_of_moderate_size_says_its_length_as_recordings_have_it(returned):
    note = "\n[Cut: these are the first 16,000 of 108,891 characters.]"
    assert returned(lambda: np.arange(20_000)).content == start_of(list(range(5000))) + note


def test_a_long_text_says_its_length(returned):
    note = "\n[Cut: these are the first 16,000 of 40,000,000 characters.]"
    assert returned(lambda: "x" * 40_000_000).content == "x" * 16_000 + note


def test_an_endless_generator_is_left_early_and_closed_on_its_thread(returned):
    numbers, closed_on = itertools.count(), []

    def tool():
        try:
            yield from numbers
        finally:
            closed_on.append(threading.current_thread())

    assert returned(tool).content == start_of(list(range(5000))) + NOTE
    assert next(numbers) < 7000
    assert closed_on == [threading.current_thread()]


@pytest.mark.parametrize("item", [7, "a line of text"])
def test_an_endless_async_generator_is_left_early(returned, item):
    async def tool():
        while True:
            yield item

    assert returned(tool).content == start_of([item] * 9000) + NOTE


def test_a_cursor_is_not_read_to_its_end(returned):
    query = "with recursive t(n) as (select 0 union all select n + 1 from t) select n from t"
    cursor = sqlite3.connect(":memory:").execute(query)
    assert returned(lambda: cursor).content == start_of([[n] for n in range(5000)]) + NOTE
    assert cursor.fetchone()[0] < 5000


@pytest.mark.parametrize(
    "value",
    [
        "x" * 15_990 + KEY,
        ["x" * 15_990 + KEY],
        # Masked, these are so short that the end of what was converted is shown.
        KEY * 1000,
        [KEY * 1000],
        pd.DataFrame({"cell": ["x" * shown + KEY for shown in range(185, 200)]}),
    ],
    ids=["text", "list", "repeated", "repeated in a list", "cells"],
)
def test_no_secret_survives_half_cut(returned, monkeypatch, value):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    content = returned(lambda: value).content
    assert "mad[secr" in content
    assert "made" not in content
    assert "Zq7" not in content
