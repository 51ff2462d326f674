"""What an answer brings besides its text, on the way to a table."""

import json

import pandas as pd
import polars as pl
import pytest

from tests.support.scripted import scripted

IMAGE = {"type": "image", "data": "AAAA", "mediaType": "image/png"}
TOKEN = {"token": "yes", "logprob": -0.5, "top": []}


def answer(text, **ending):
    said = [{"type": "text-delta", "delta": text}] if text else []
    return [*said, {"type": "finish", "finishReason": "stop", **ending}]


def test_extras_survive_a_file_a_resume_and_a_recording(telo):
    model = scripted(telo, answer("", images=[IMAGE]), answer("yes", logprobs=[TOKEN]), "no")

    def run(**options):
        return telo["M"].map(["a", "b", "c"], prompt=str, concurrency=1, **options)

    table = run()
    assert table.error.isna().all()
    assert list(table.text) == [None, "yes", "no"]
    extras = [json.loads(cell) for cell in table.answer_extras.dropna()]
    assert extras == [{"images": [IMAGE]}, {"logprobs": [TOKEN]}]
    table.to_csv("table.csv")
    telo.record("answers.jsonl")
    assert run(resume=pd.read_csv("table.csv", dtype=str, keep_default_na=False)).equals(table)
    telo.record("answers.jsonl", "replay")
    assert run().equals(table)
    assert len(model.requests) == 3


def test_a_partition_keeps_its_columns_and_says_what_it_lacks(telo):
    scripted(telo, answer("yes", logprobs=[TOKEN]))
    with pytest.warns(UserWarning, match="log-probabilities"):
        table = telo["M"].map(["a"], prompt=str, partition_info={"number": 0, "division": None})
    assert list(table) == list(telo["M"].map([], prompt=str))


def test_a_notice_is_told_once(telo):
    scripted(telo, *[answer("yes", notices=["The tool 'odd' was left out."])] * 2)
    with pytest.warns(UserWarning, match="left out") as warned:
        telo["M"].map(pl.Series(["a", "b"]), prompt=str)
    assert [str(each.message) for each in warned] == ["The tool 'odd' was left out."]


def test_a_slip_that_fails_a_small_batch_is_named(telo, server):
    telo.declare(f"""
        kind: AiOpenai.OpenaiModel
        metadata: {{name: M}}
        model: m
        baseUrl: {server.url}
    """)
    with pytest.warns(UserWarning, match="Did you mean 'temperature'"):
        telo["M"].map(["a", "b"], prompt=str, options={"temprature": 0})
