import asyncio
import pickle
import sqlite3

import dask.dataframe as dd
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from telo_jupyter.api.handle import resource_of

KEY = "sk-test-0123456789abcdefghij"


def test_a_pickled_handle_holds_no_secret_and_only_the_functions_it_needs(
    telo, names, server, tmp_path
):
    (tmp_path / ".env").write_text(f"TEST_KEY={KEY}")
    names.update(length=len, db=sqlite3.connect(":memory:"))
    with pytest.warns(UserWarning):
        telo.declare(f"""
            kind: Telo.Application
            metadata: {{name: app}}
            secrets: {{key: {{env: TEST_KEY, type: string}}}}
            ---
            kind: AiOpenai.OpenaiModel
            metadata: {{name: M}}
            model: m
            baseUrl: {server.url}
            apiKey: !cel secrets.key
            ---
            kind: AiOpenai.OpenaiModel
            metadata: {{name: Typed}}
            model: m
            apiKey: {KEY}typed
            ---
            kind: Python.Tools
            metadata: {{name: Unrelated}}
            functions: [db.execute]
        """)
    telo["M"].invoke(prompt="x")
    data = pickle.dumps(telo["M"])
    assert KEY.encode() not in data
    copy = pickle.loads(data)
    assert resource_of(copy) is not resource_of(telo["M"])
    assert copy.invoke(prompt="there").text == "there"
    assert server.requests[-1].headers["Authorization"] == f"Bearer {KEY}"


@pytest.mark.slow
def test_map_runs_and_replays_inside_dask(telo, names, server):
    names["shout"] = lambda text: text.upper()
    telo.declare(f"""
        kind: Ai.Agent
        metadata: {{name: A}}
        model: {{kind: AiOpenai.OpenaiModel, model: m, baseUrl: "{server.url}"}}
        toolProviders: [{{provider: {{kind: Python.Tools, functions: [shout]}}}}]
    """)
    frame = pd.DataFrame({"word": [f"w{n}" for n in range(12)]}, index=range(100, 112))

    def run(mode):
        telo.record("answers.jsonl", mode)
        agent, prompt = telo["A"], lambda row: row.word
        meta = agent.map(frame.head(0), prompt=prompt)
        table = dd.from_pandas(frame, npartitions=4)
        return table.map_partitions(agent.map, prompt=prompt, meta=meta).compute()

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster):
        recorded, replayed = run("auto"), run("replay")
    assert recorded.text.to_dict() == frame.word.to_dict()
    assert replayed.equals(recorded)
    assert len(server.requests) == 12
    assert server.requests[0].body["tools"][0]["function"]["name"] == "shout"


def test_each_refresh_reaches_a_worker_that_has_seen_the_one_before(telo, server):
    telo.declare(
        f"kind: AiOpenai.OpenaiModel\nmetadata: {{name: M}}\nmodel: m\nbaseUrl: {server.url}"
    )
    for answer in ("old", "new"):
        server.reply(answer)
        telo.record("answers.jsonl", "refresh")
        assert pickle.loads(pickle.dumps(telo["M"])).map(["x"], prompt=str).text[0] == answer


def test_a_models_path_is_absolute_on_a_worker_as_recordings_of_0_1_0_have_it(telo, tmp_path):
    telo.declare("kind: Local.Model\nmetadata: {name: M}\nmodel: tiny.gguf")
    on_a_worker = resource_of(pickle.loads(pickle.dumps(telo["M"])))
    settings = asyncio.run(on_a_worker.instance.settings())
    assert settings["model"] == (tmp_path / "tiny.gguf").as_posix()
