import json
import threading
import time
from _thread import interrupt_main
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from telo_jupyter import InvokeError
from telo_jupyter.cli import main
from tests.support.embedding_server import vector_of

TEXTS = [f"text {n}" for n in range(300)]


def test_a_column_takes_few_requests(telo, declare, server):
    reviews = pd.DataFrame({"review": TEXTS}, index=range(1000, 1300))
    table = declare().map(reviews, input=lambda row: row.review)

    assert list(table.columns) == ["embedding", "error"]
    assert table.index.equals(reviews.index)
    assert np.stack(table.embedding).tolist() == [*map(vector_of, TEXTS)]
    # Five if no pause of the machine lets a request leave before it is full.
    assert telo.usage()[0].calls == len(server.requests) < 30
    assert telo.usage()[0].usage.total_tokens == 600


def test_a_bad_row_fails_alone(telo, declare, server):
    declare()
    telo.declare("kind: Embedding.Query\nmetadata: {name: Q}\nmodel: !ref E")
    with pytest.warns(UserWarning, match="4 of 6 rows"):
        table = telo["Q"].map(["a", None, "x" * 200, " ", 7, "b"])

    codes = [error.split(":")[0] if isinstance(error, str) else None for error in table.error]
    assert codes == [
        *(None, "ERR_MISSING_VALUE", "ERR_CONTEXT_LENGTH"),
        *("ERR_MISSING_VALUE", "ERR_INVALID_INPUT", None),
    ]
    assert table.embedding[5].tolist() == vector_of("b")
    assert server.embedded == ["a", "b"]


@pytest.mark.filterwarnings("ignore:1 of 2 rows")
def test_other_libraries_get_a_column_of_arrays(declare):
    of_polars = declare().map(pl.Series(["a", None]))
    of_arrow = declare().map(pa.table({"input": ["a", None]}))

    assert of_polars["embedding"].dtype == pl.Array(pl.Float32, 3)
    assert of_polars["embedding"].to_list() == [vector_of("a"), None]
    assert of_arrow["embedding"].to_pylist() == [vector_of("a"), None]


def test_the_name_of_a_column_is_not_embedded_in_its_place(declare):
    with pytest.raises(InvokeError, match="input=lambda"):
        declare().map(pd.DataFrame({"text": ["a"]}), input="text")


def test_no_text_is_paid_for_twice(declare, server, cache):
    server.raw(200, {"data": [{"embedding": [0.1, 1 / 3, 0]}]})
    model = declare()
    live = model.map(["first"]).embedding[0]
    model.map([*TEXTS[:100], *TEXTS[:3]])
    again = declare(batchSize=7).map(["new", *TEXTS[99::-1], "first"])

    assert sorted(server.embedded) == sorted([*TEXTS[:100], "new"])
    assert again.embedding.iloc[-1].tolist() == live.tolist()
    model.map(["new"], fresh=True)
    assert server.embedded.count("new") == 2


def test_a_failure_that_hits_every_row_stops_the_batch(declare, server):
    server.most_texts = 0
    with pytest.raises(InvokeError, match="would hit every row"):
        declare().map(TEXTS, concurrency=1)
    assert len(server.requests) < 100


def test_after_a_stop_only_the_rest_is_asked_for(declare, server, cache):
    model = declare(batchSize=10, rateLimit={"requestsPerMinute": 6})

    def stop():
        while not server.embedded:
            time.sleep(0.01)
        interrupt_main()

    threading.Thread(target=stop, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        model.map(TEXTS)

    assert 0 < caught.value.partial.error.isna().sum() == len(server.embedded) < 300
    declare().map(TEXTS)
    assert sorted(server.embedded) == sorted(TEXTS)


def test_max_cost_holds(telo, declare):
    model = declare(price={"input": 1000}, batchSize=10)
    with pytest.warns(UserWarning, match="maxCost"):
        model.map(TEXTS, maxCost=0.1)
    assert 0.08 <= telo.usage()[0].cost <= 0.13


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_the_command_line_writes_whole_vectors(server, tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    Path("m.yaml").write_text("kind: EmbeddingOpenai.Model\nmetadata: {name: E}\nmodel: small")
    Path("in.csv").write_text("input\nhello\n")
    vector = [n / 1024 for n in range(1536)]
    server.raw(200, {"data": [{"embedding": vector}]})

    assert main(["map", "m.yaml", "E", "in.csv", "-o", f"out.{suffix}"]) == 0

    read = {"csv": pl.read_csv, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}[suffix]
    [written] = read(f"out.{suffix}")["embedding"].to_list()
    assert (json.loads(written) if suffix == "csv" else written) == vector
