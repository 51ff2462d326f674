"""Batches on real worker processes. The server never gives the same answer twice."""

import dask.dataframe as dd
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from telo_jupyter.api.application import start_a_cell
from tests.support.chat_server import NumberingServer
from tests.support.sure_server import MOOD, SureServer, declare

pytestmark = pytest.mark.slow

FRAME = pd.DataFrame({"word": ["same"] * 40})


@pytest.fixture(scope="module", autouse=True)
def workers(tmp_path_factory):
    # The workers read the cache's settings from their own environment.
    variables = {"TELO_CACHE": "on", "TELO_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))}
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None, env=variables
    )
    with cluster, Client(cluster):
        yield


@pytest.fixture
def server():
    with NumberingServer() as numbering:
        yield numbering


@pytest.fixture
def model(telo, server, request):
    telo.declare(f"""
        kind: AiOpenai.OpenaiModel
        metadata: {{name: M}}
        model: "{request.node.name}"
        baseUrl: {server.url}
    """)
    return telo["M"]


@pytest.fixture(params=["method", "lambda", "repeated labels"])
def compute(request, model, tmp_path):
    table = dd.from_pandas(FRAME, npartitions=4)
    if request.param == "repeated labels":
        table = dd.read_csv(table.to_csv(tmp_path / "part-*.csv", index=False))

    def run(**more):
        inputs = {"prompt": lambda row: row.word, **more}
        meta = model.map(FRAME.head(0), prompt=str)
        if request.param == "lambda":
            return table.map_partitions(lambda part: model.map(part, **inputs), meta=meta).compute()
        return table.map_partitions(model.map, meta=meta, **inputs).compute()

    return run


def test_rows_with_one_prompt_replay_as_they_were_recorded(telo, server, compute):
    telo.record("answers.jsonl")
    recorded = compute()
    telo.record("answers.jsonl", "replay")
    assert compute().equals(recorded)
    assert recorded.text.nunique() == len(server.requests) == 40


def test_a_loop_gets_a_sample_each_time_and_its_rerun_is_free(server, compute):
    first = [list(compute().text) for _ in range(2)]
    assert len({*first[0], *first[1]}) == 80
    start_a_cell()
    assert [list(compute().text) for _ in range(2)] == first
    assert len(server.requests) == 80


def test_resuming_a_complete_result_asks_for_nothing_and_moves_no_answer(model, server, compute):
    complete = compute()
    assert list(compute(resume=complete, fresh=True).text) == list(complete.text)
    assert list(model.map(FRAME, prompt=lambda row: row.word, resume=complete).text) == list(
        complete.text
    )
    assert len(server.requests) == 40


def test_two_workers_write_long_lines_to_one_recording(telo, model, server):
    # A line of several pages can be seen half written.
    rows = pd.Series([f"{n} {'x' * 9000}" for n in range(400)])
    table = dd.from_pandas(rows, npartitions=8)
    results = []
    for mode in ("auto", "replay"):
        telo.record("answers.jsonl", mode)
        meta = model.map(rows.head(0), prompt=str)
        results.append(table.map_partitions(model.map, prompt=str, meta=meta).compute())
    assert list(results[0].text.str.partition(" #")[0]) == list(rows)
    assert results[1].equals(results[0])
    assert len(server.requests) == 400


def test_a_prompt_takes_its_inputs_from_each_partition(telo, model, server):
    telo.declare("""
        kind: Ai.Prompt
        metadata: {name: P}
        model: !ref M
        template: "${{ inputs.verb }} ${{ inputs.number }}"
    """)
    prompt, rows = telo["P"], pd.DataFrame({"number": range(8)})
    meta = prompt.map(rows.head(0), verb="Say")
    answers = dd.from_pandas(rows, npartitions=2).map_partitions(prompt.map, verb="Say", meta=meta)
    assert list(answers.compute().text.str.partition(" #")[0]) == [f"Say {n}" for n in range(8)]


def test_confidences_and_who_answered_have_their_columns_in_every_partition(telo):
    frame = pd.DataFrame({"said": ["good 0.9", "good 0.95", "bad 0.6", None]})
    inputs = {"prompt": lambda row: row.said, "schema": MOOD, "confidence": True}
    with SureServer() as small, SureServer(chance=0.75) as large:
        declare(telo, small, "Small")
        declare(telo, large, "Large")
        telo.declare("""
            kind: Ai.Fallback
            metadata: {name: Both}
            models: [!ref Small, !ref Large]
            minConfidence: 0.8
        """)
        meta = telo["Both"].map(frame.head(0), **inputs)
        parts = dd.from_pandas(frame, npartitions=4)
        table = parts.map_partitions(telo["Both"].map, meta=meta, **inputs).compute()
    assert list(table.answered_by.fillna("")) == ["Small", "Small", "Large", ""]
    assert list(table.confidence.fillna(0)) == pytest.approx([0.9, 0.95, 0.75, 0])
