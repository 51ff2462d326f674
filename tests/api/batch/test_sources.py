import pandas as pd
import pytest

from tests.support.retriever import LEAVE, retriever

QUESTIONS = ["How many days?", "The wifi?"]
SOURCES = ["[1] handbook.pdf, page 3: Leave", "[1] office.md"]


@pytest.fixture
def handbook(telo, server):
    handbook = retriever(telo)
    telo.declare(f"""
        kind: Ai.Text
        metadata: {{name: L}}
        model: {{kind: AiOpenai.OpenaiModel, model: small, baseUrl: "{server.url}"}}
        context: !ref Handbook
    """)
    return handbook


def test_a_row_says_what_its_sources_were(telo, handbook):
    with pytest.warns(UserWarning, match="Handbook found no passage"):
        table = telo["L"].map([*QUESTIONS, "Why?"], prompt=str)
    assert list(table)[:3] == ["text", "sources", "finish_reason"]
    assert list(table.sources) == [*SOURCES, None]


def test_only_a_row_whose_passages_changed_is_asked_again(
    telo, server, handbook, monkeypatch, tmp_path
):
    monkeypatch.setenv("TELO_CACHE", "on")
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))
    telo.record("first.jsonl")
    telo["L"].map(QUESTIONS, prompt=str)
    handbook.passages[0] = LEAVE | {"text": "Staff get 30 days of leave."}
    telo.record("second.jsonl")  # As a cell that is run again does, it counts samples anew.
    table = telo["L"].map(QUESTIONS, prompt=str)
    assert len(server.requests) == 3
    assert "30 days" in str(server.requests[-1])
    assert list(table.sources) == SOURCES


@pytest.mark.parametrize("join", [False, True])
def test_resumed_rows_keep_their_sources(telo, server, handbook, join):
    rows = pd.DataFrame({"q": QUESTIONS})
    telo["L"].map(rows[:1], prompt=lambda row: row.q, join=join).to_csv("so-far.csv")
    table = telo["L"].map(rows, prompt=lambda row: row.q, resume=pd.read_csv("so-far.csv"))
    assert (list(table.sources), len(server.requests)) == (SOURCES, 2)


def test_a_batch_replays(telo, server, handbook):
    tables = []
    for mode in ("auto", "replay"):
        telo.record("answers.jsonl", mode)
        tables.append(telo["L"].map([*QUESTIONS, QUESTIONS[0]], prompt=str))
    assert (tables[0].equals(tables[1]), len(server.requests)) == (True, 3)


def test_a_resumed_batch_replays(telo, server, handbook):
    earlier = telo["L"].map(QUESTIONS[:1], prompt=str)
    for mode in ("auto", "replay"):
        telo.record("answers.jsonl", mode)
        assert list(telo["L"].map(QUESTIONS, prompt=str, resume=earlier).sources) == SOURCES
    assert len(server.requests) == 2


def test_an_estimate_allows_for_passages_without_searching(telo, handbook):
    estimate = telo["L"].estimate(QUESTIONS, prompt=str)
    assert (estimate.input_tokens.likely > 2 * 3 * 100, handbook.queries) == (True, [])
