import threading

import pytest

from telo_jupyter import InvokeError, Telo
from telo_jupyter.plugin.calls.budget import Budget

ROWS = [f"row {number}" for number in range(30)]
# The server counts 6 tokens in and 3 out, so each call costs $0.10.
PRICE = "price: {input: 10000, output: 13333.333333333334}"


def manifest(server, price=PRICE):
    return f"""
kind: AiOpenai.OpenaiModel
metadata: {{name: M}}
model: mine
baseUrl: {server.url}
{price}
---
kind: Ai.Text
metadata: {{name: Inner}}
model: !ref M
---
kind: Python.Tools
metadata: {{name: Tools}}
functions: [look]
---
kind: Ai.Agent
metadata: {{name: Agent}}
model: !ref M
toolProviders: [{{provider: !ref Tools}}]
"""


@pytest.fixture
def app(telo, server, names):
    def look(times: int) -> str:
        return " ".join(telo["Inner"].invoke(prompt="inner").text for _ in range(times))

    names["look"] = look
    telo.declare(manifest(server))
    return telo


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TELO_CACHE", "on")
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))


def stopped(handle, rows=ROWS, **options):
    with pytest.warns(UserWarning, match="reached its maxCost limit"):
        return handle.map(rows, prompt=lambda row: row, **options)


def test_a_stated_price_goes_before_the_list(telo, server):
    telo.declare(manifest(server).replace("mine", "gpt-4o-mini"))
    assert telo["M"].invoke(prompt="Hi").cost == pytest.approx(0.1)


@pytest.mark.parametrize("concurrency", [1, 8, 200])
def test_rows_under_way_do_not_overshoot(app, server, concurrency):
    table = stopped(app["M"], maxCost=1, concurrency=concurrency)
    assert len(server.requests) == 10
    assert table.text.dropna().tolist() == ROWS[:10]
    assert table.error[10:].str.startswith("ERR_NOT_RUN").all()


def test_rows_still_run_side_by_side(app, server):
    gate = threading.Event()
    server.reply("first")
    server.reply(gate, "second")
    server._script.append(lambda request: gate.set() or (400, {}, "third"))
    with pytest.warns(UserWarning, match="1 of 3 rows failed"):
        assert app["M"].map(["a", "b", "c"], prompt=str, maxCost=5).text[0] == "first"


def test_cached_rows_cost_nothing_and_a_new_price_keeps_them(app, server, cache, names):
    stopped(app["M"], maxCost=1)
    with Telo(names) as again:
        again.declare(manifest(server, "price: {input: 20000, output: 26666.666666666668}"))
        assert stopped(again["M"], maxCost=1).text.count() == 15
    assert len(server.requests) == 15


def test_batches_share_a_budget_and_a_cached_one_needs_none_of_it(app, server, cache, names):
    app["Inner"].map(["x", "y"], prompt=str)
    with Telo(names) as again:
        again.declare(manifest(server))
        budget = Budget(0.5)
        assert again["M"].map(["a", "b", "c"], prompt=str, maxCost=budget).text.count() == 3
        assert stopped(again["M"], maxCost=budget).text.count() == 2
        assert again["Inner"].map(["x", "y"], prompt=str, maxCost=budget).text.count() == 2
    assert budget.spent == pytest.approx(0.5)


def test_an_unknown_price_is_refused_before_any_call(app, server):
    app.declare(manifest(server, ""))
    with pytest.raises(InvokeError, match=r"none is known for 'mine' of M") as caught:
        app["Agent"].map(ROWS, prompt=str, maxCost=1)
    assert caught.value.code == "ERR_PRICE_UNKNOWN"
    with pytest.raises(InvokeError, match=r"price: \{input"):
        app["Agent"].invoke(prompt="Hi", maxCost=1)
    assert not server.requests


def test_a_free_model_passes(app, server):
    app.declare(manifest(server, "price: {input: 0, output: 0}"))
    server.reply("uncounted", usage=None)
    assert app["M"].map(ROWS, prompt=str, maxCost=0.0001).text.count() == 30


def test_a_server_that_reports_no_usage_stops_the_batch(app, server):
    server.reply("uncounted", usage=None)
    with pytest.raises(InvokeError, match="reported no usage") as caught:
        app["M"].map(ROWS, prompt=str, maxCost=1)
    assert len(server.requests) == caught.value.partial.text.count() == 1


@pytest.mark.parametrize("amount", [0, -1, "2", True, float("nan"), float("inf")])
def test_what_is_no_amount_is_refused(app, amount):
    with pytest.raises(InvokeError, match="US dollars above 0"):
        app["M"].map(ROWS, prompt=str, maxCost=amount)


@pytest.mark.parametrize("streams", [False, True])
def test_an_agent_stops_with_its_steps_and_its_tools_calls_count(app, server, streams):
    server.reply("Looking.", tool_calls=[("look", {"times": 50})])
    if streams:
        stream = app["Agent"].stream(prompt="Go", maxCost=0.3)
        assert list(stream)[-1]["stoppedBy"] == "maxCost"
    result = stream.result if streams else app["Agent"].invoke(prompt="Go", maxCost=0.3)
    assert len(server.requests) == 3
    assert (result.stopped_by, result.text, len(result.iterations)) == ("maxCost", "Looking.", 1)
    assert result.cost == pytest.approx(0.3)
    assert "is used up" in result.steps[0].calls[0].content
    assert app["Agent"].invoke(prompt="Go on", after=result).text == "Go on"


def test_an_agents_row_that_is_cut_short_goes_on_from_the_cache(app, server, cache, names):
    server.reply(tool_calls=[("look", {"times": 1})])
    assert stopped(app["Agent"], ["a"], maxCost=0.2).error[0].startswith("ERR_NOT_RUN")
    server.reply("Done.")
    with Telo(names) as again:
        names["look"] = lambda times: again["Inner"].invoke(prompt="inner").text
        names["look"].__annotations__ = {"times": int, "return": str}
        again.declare(manifest(server))
        assert again["Agent"].map(["a"], prompt=str, maxCost=0.2).text[0] == "Done."
    assert len(server.requests) == 3


def test_a_replay_stops_where_the_recorded_run_did(app, server, tmp_path):
    def run(mode):
        app.record(tmp_path / "calls.jsonl", mode)
        table = stopped(app["M"], maxCost=1)
        server.reply(tool_calls=[("look", {"times": 0})])
        return table, app["Agent"].invoke(prompt="Go", maxCost=0.1).to_dict()

    table, result = run("auto")
    replayed_table, replayed = run("replay")
    assert replayed_table.equals(table)
    assert replayed == result
    assert result["stoppedBy"] == "maxCost"
    assert len(server.requests) == 11


def test_a_fallback_does_not_get_round_the_limit(app, server):
    free = f"{{kind: AiOpenai.OpenaiModel, model: free, baseUrl: '{server.url}'"
    fallback = "kind: Ai.Fallback\nmetadata: {name: F}\nmodels: [!ref M, " + free
    app.declare(fallback + ", price: {input: 0, output: 0}}]")
    assert stopped(app["F"], maxCost=0.3).text.count() == 3
    assert [request.body["model"] for request in server.requests] == ["mine"] * 3
    app.declare(fallback + "}]")
    with pytest.raises(InvokeError, match="none is known for 'free'"):
        app["F"].map(ROWS, prompt=str, maxCost=1)
    assert len(server.requests) == 3
