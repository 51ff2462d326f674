import math
from io import StringIO
from typing import Literal

import pandas as pd
import polars as pl
import pytest
from pydantic import BaseModel, create_model

from telo_jupyter import Telo
from telo_jupyter.api.application import start_a_cell
from telo_jupyter.errors import InvokeError
from tests.support.sure_server import MOOD, SureServer, declare, token

ROWS = ["good 0.9", "bad 0.6", "good 0.7"]
CHANCES = pytest.approx([0.9, 0.6, 0.7])


class Verdict(BaseModel):
    mood: Literal["good", "bad"]
    why: str


@pytest.fixture
def server():
    with SureServer() as started:
        yield started


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TELO_CACHE", "on")
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def label(telo, server):
    model = declare(telo, server)

    def run(rows=ROWS, **more):
        more = {"schema": Verdict, "confidence": True, **more}
        return model.map(rows, prompt=lambda row: getattr(row, "said", row), **more)

    return run


def test_each_choice_has_a_column_after_the_fields(label):
    table = label()
    assert list(table.columns[:4]) == ["mood", "why", "mood_confidence", "text"]
    assert list(table.mood_confidence) == CHANCES and "answer_extras" not in table
    assert list(label(schema=MOOD).confidence) == CHANCES


def test_the_column_holds_numbers_even_with_no_answer(label, server):
    server.raw(400, {"error": {"message": "No."}})
    with pytest.warns(UserWarning, match="1 of 1 rows failed"):
        assert label(pl.Series(ROWS[:1]))["mood_confidence"].dtype == pl.Float64
    assert label([]).mood_confidence.dtype == "float64"


def test_what_cannot_work_is_refused_before_any_call(label, server):
    with pytest.raises(InvokeError, match="has no schema"):
        label(schema=None)
    with pytest.raises(InvokeError, match="'a_confidence' clashes"):
        label(schema=create_model("Both", a=bool, a_confidence=float))
    assert not server.requests


def test_a_server_that_gives_none_stops_the_batch_at_the_first_row(label, server, cache):
    server.reply('"good"')
    with pytest.raises(InvokeError, match="no log-probabilities"):
        label(schema=MOOD, concurrency=1)
    assert len(server.requests) == 1
    assert list(label(schema=MOOD).confidence) == CHANCES


def test_it_survives_the_cache(server, cache):
    for _ in range(2):
        with Telo() as telo:
            table = declare(telo, server).map(ROWS, prompt=str, schema=MOOD, confidence=True)
        assert list(table.confidence) == CHANCES and len(server.requests) == 3


def test_its_answers_serve_a_batch_without_it(telo, label, server, cache):
    rows = [*ROWS, ROWS[0]]
    server.tokens(token("So-so."))  # It is sent back, so the first row has two calls.
    server.tokens(token('{"mood": '), token('"good"'), token(', "why": "So."}'))
    sure = label(rows, concurrency=1)
    plain = label(rows, confidence=False)
    assert plain.equals(sure.drop(columns="mood_confidence")) and len(server.requests) == 5


def test_a_dry_run_says_that_adding_it_asks_again(telo, label, server, cache):
    def estimate():
        return telo["M"].estimate(ROWS, prompt=str, schema=Verdict, confidence=True)

    assert "no confidence" not in str(estimate())
    first = label(confidence=False)
    assert estimate().rows_to_ask == 3 and "cached, but with no confidence" in str(estimate())
    server.tokens(token('{"mood": "bad", "why": "Other."}'))
    label()
    start_a_cell()
    assert label(confidence=False).equals(first) and len(server.requests) == 6


def test_scored_rows_are_not_asked_again_for_it(telo, monkeypatch, cache):
    async def stream(self, request):
        asked.append(request)
        yield {"type": "text-delta", "delta": '"good"'}
        scores = [{"value": "good", "probability": 0.8}, {"value": "bad", "probability": 0.2}]
        yield {"type": "finish", "finishReason": "stop", "probabilities": scores}

    asked = []
    monkeypatch.setattr("telo_jupyter.modules.local.model.LocalModel.stream", stream)
    telo.declare("kind: Local.Model\nmetadata: {name: L}")
    telo["L"].map(ROWS, prompt=str, schema=MOOD)
    table = telo["L"].map(ROWS, prompt=str, schema=MOOD, confidence=True)
    assert list(table.confidence) == [0.8] * 3 and len(asked) == 3


@pytest.mark.parametrize("is_resumed", [False, True])
def test_it_survives_a_recording(telo, label, server, is_resumed):
    earlier = label() if is_resumed else None
    telo.record("calls.jsonl")
    label(resume=earlier)
    telo.record("calls.jsonl", "replay")
    assert list(label().mood_confidence) == CHANCES and len(server.requests) == 3


def test_a_corrected_choice_loses_its_confidence_and_the_others_keep_theirs(label, server):
    table = label()
    table.loc[1, "mood"] = "good"
    table.loc[2, "why"] = "Mine."
    for _ in range(2):
        saved = pd.read_csv(StringIO(table.to_csv()), dtype=str, keep_default_na=False)
        table = label(resume=saved)
        assert list(table.mood) == ["good"] * 3 and len(server.requests) == 3
        assert list(table.mood_confidence) == pytest.approx([0.9, math.nan, 0.7], nan_ok=True)


def test_resuming_a_table_that_has_none_asks_again_and_keeps_corrections(label, server):
    table = label(confidence=False)
    table.loc[1, "mood"] = "good"
    table = label(resume=table)
    assert list(table.mood) == ["good"] * 3 and len(server.requests) == 5
    assert list(table.mood_confidence) == pytest.approx([0.9, math.nan, 0.7], nan_ok=True)


def test_resuming_without_it_keeps_the_column(label, server):
    rows = pd.DataFrame({"said": ROWS, "mood": "mine"})
    table = label(rows, resume=label(rows), confidence=False)
    assert list(table.mood) == ["good", "bad", "good"] and len(server.requests) == 3
    assert list(table.mood_confidence) == CHANCES


def test_the_column_is_no_edit_when_the_request_changes(label, recwarn):
    label(resume=label(), system="Be fair.")
    assert not recwarn.list


@pytest.mark.parametrize("had_it", [False, True])
def test_an_inputs_column_of_that_name_is_not_taken_for_it(label, had_it):
    rows = pd.DataFrame({"said": ROWS, "confidence": 0.1})
    earlier = label(rows, schema=MOOD, join=True, confidence=had_it)
    table = label(rows, schema=MOOD, join=True, resume=earlier)
    assert list(table.confidence) == [0.1] * 3 and list(table.confidence_ai) == CHANCES
