import json
import math
import pickle
import threading
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from telo_jupyter import Telo
from telo_jupyter.api.application import start_a_cell
from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.fallback import failures
from telo_jupyter.notebook.views import answer
from tests.support.chat_server import SEVER, chunk
from tests.support.scripted import scripted
from tests.support.sure_server import MOOD, SureServer, declare

ROWS = ["good 0.95", "bad 0.6", "bad 0.85", "good 0.7"]
WHO = ["Small", "Large", "Small", "Large"]
DOWN = (503, {"error": {"message": "Down."}})


@pytest.fixture
def small():
    with SureServer() as server:
        yield server


@pytest.fixture
def large():
    with SureServer(chance=0.75) as server:
        yield server


@pytest.fixture
def both(telo, small, large):
    def make(least=None, on=telo, **of_small):
        declare(on, small, "Small", price={"input": 0, "output": 0}, **of_small)
        declare(on, large, "Large", price={"input": 1e5, "output": 0})
        return fallback(on, "Both", "Small", "Large", least=least)

    return make


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TELO_CACHE", "on")
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))


def fallback(telo, name, *models, least=None):
    refs = ", ".join(f"!ref {each}" for each in models)
    threshold = "" if least is None else f"minConfidence: {least}"
    telo.declare(f"kind: Ai.Fallback\nmetadata: {{name: {name}}}\nmodels: [{refs}]\n{threshold}")
    return telo[name]


def label(model, rows=ROWS, **more):
    return model.map(rows, prompt=str, schema=MOOD, **more)


def asked(*servers):
    return [len(server.requests) for server in servers]


def test_the_first_model_answers_when_it_can(both, small, large):
    result = both().invoke(prompt="good 0.6")
    assert (result.model, result["answeredBy"], result.notices) == ("Small", "Small", [])
    assert asked(small, large) == [1, 0]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (503, "Down."),
        (429, "Slow."),
        (402, "Pay."),
        (400, "Context length exceeded."),
        (400, "No."),
    ],
)
def test_a_failure_is_passed_on_and_named(both, small, status, message):
    small.raw(status, {"error": {"message": message}})
    result = both().invoke(prompt="good 0.6")
    assert (result.model, result.text) == ("Large", '"good"')
    assert f"(HTTP {status}). The next model was asked.]\n[answered by Large · " in answer.plain(
        result
    )


@pytest.mark.parametrize(
    ("steps", "finish", "fault"),
    [
        ([], "stop", "gave no text"),
        (['"go'], "length", "was cut"),
        (["No."], "content_filter", "refused"),
        (['"fine"'], "stop", "does not fit the schema"),
        (['"go', SEVER], None, "ERR_STREAM_CUT"),
    ],
)
def test_an_answer_that_is_none_is_passed_on_and_not_streamed(both, small, steps, finish, fault):
    small.reply(*steps, finish=finish)
    *deltas, ending = both().stream(prompt="good 0.6", schema=MOOD)
    assert [part["delta"] for part in deltas] == ['"good"']
    assert ending["answeredBy"] == "Large" and fault in ending["notices"][0]


def test_a_cut_by_the_calls_own_limit_stands(both, small, large):
    small.reply("Once upon", finish="length")
    assert both().invoke(prompt="?", options={"maxTokens": 2}).text == "Once upon"
    assert not large.requests


def test_a_mistake_in_the_setup_is_raised(both, small, large):
    small.raw(401, {"error": {"message": "Invalid API key."}})
    small.raw(404, {"error": {"message": "Model not found."}})
    small.reply('"good"')
    calls = {
        "ERR_INVALID_INPUT": {"options": {"temprature": 0}},
        "ERR_AUTHENTICATION": {},
        "ERR_MODEL_NOT_FOUND": {},
        "ERR_NO_CONFIDENCE": {},
    }
    for code, more in calls.items():
        with pytest.raises(InvokeError) as caught:
            both(0.8).invoke(prompt="good 0.9", schema=MOOD, **more)
        assert caught.value.code == code
    assert not large.requests


def test_what_a_model_cannot_take_goes_to_the_next(telo, large):
    scripted(telo, InvokeError("ERR_INVALID_INPUT", "No images.", {"lacks": "images"}))
    declare(telo, large, "Large")
    assert fallback(telo, "Both", "M", "Large").invoke(prompt="good 0.6").model == "Large"


def test_when_all_fail_each_is_named_and_none_is_asked_again(both, small, large):
    small.raw(*DOWN)
    large.raw(500, {"error": {"message": "Broken."}})
    with pytest.raises(InvokeError, match=r"(?s)^Large.*HTTP 500.*Before that, Small.*HTTP 503"):
        both().invoke(prompt="?")
    assert asked(small, large) == [1, 1]


def test_a_stream_that_has_begun_is_not_continued(both, small, large):
    small.reply("Once", SEVER)
    with pytest.raises(InvokeError, match="had begun") as caught:
        list(both().stream(prompt="good 0.6"))
    assert caught.value.partial.text == "Once" and not large.requests


def test_a_stream_is_passed_on_as_it_arrives(both, small):
    gate = threading.Event()
    small.raw(200, [chunk({"content": "Once "}), gate, chunk(finish="stop")])
    stream = both().stream(prompt="?")
    assert next(stream)["delta"].startswith("Once")
    gate.set()
    assert list(stream)[-1]["answeredBy"] == "Small"


def test_a_doubtful_choice_goes_on_and_the_last_answer_stands(both, small, large):
    result = both(0.8).invoke(prompt="good 0.6", schema=MOOD)
    assert (result.model, result.confidence, result.notices) == ("Large", None, [])
    assert (result.usage.total_tokens, result.cost) == (18, pytest.approx(0.6))
    assert "logprobs" not in large.requests[0].body


def test_a_threshold_that_has_no_choice_to_judge_is_noticed(both):
    assert "minConfidence is not used" in both(0.8).invoke(prompt="good 0.6").notices[0]


def test_a_batch_and_the_usage_say_who_answered_and_count_each_call_once(telo, both):
    table = label(both(0.8), confidence=True)
    assert list(table.columns[:4]) == ["value", "confidence", "answered_by", "text"]
    assert list(table.answered_by) == WHO and list(table.total_tokens) == [9, 18, 9, 18]
    assert list(table.confidence) == pytest.approx([0.95, 0.75, 0.85, 0.75])
    lines = {line.resource: (line.calls, line.usage.total_tokens) for line in telo.usage()}
    assert lines == {"Small": (4, 36), "Large": (2, 18)}


def test_a_last_model_with_no_confidence_leaves_its_rows_empty_and_is_resumed(both, large):
    large.reply('"bad"')
    with pytest.warns(UserWarning, match="Large .* gives no confidence"):
        table = label(both(0.8), ROWS[:2], confidence=True)
    assert list(table.confidence) == pytest.approx([0.95, math.nan], nan_ok=True)
    assert label(both(0.8), ROWS[:2], confidence=True, resume=table).equals(table)
    assert asked(large) == [1]


def test_a_model_that_is_down_rests_and_is_then_tried_again(both, small, monkeypatch):
    monkeypatch.setattr("telo_jupyter.calls.retries.FIRST_BACKOFF_SECONDS", 0.001)
    now = [0.0]
    monkeypatch.setattr(failures, "monotonic", lambda: now[0])
    for _ in range(6):
        small.raw(*DOWN)
    model = both(maxRetries=1)
    with pytest.warns(UserWarning, match="HTTP 503") as warned:
        table = label(model, ROWS * 5, concurrency=1)
    assert set(table.answered_by) == {"Large"} and asked(small) == [6] and len(warned) == 1
    now[0] += failures.COOLDOWN_SECONDS
    assert set(label(model, concurrency=1).answered_by) == {"Small"}


def test_a_long_wait_that_a_server_asks_for_is_not_waited_out(both, small):
    small.raw(429, {"error": {"message": "Slow."}}, {"Retry-After": "100"})
    with pytest.warns(UserWarning, match="ERR_RATE_LIMITED"):
        assert set(label(both(maxRetries=2), concurrency=1).answered_by) == {"Large"}
    assert asked(small) == [1]


def test_rows_that_are_too_long_do_not_put_a_model_to_rest(both, small):
    for _ in range(3):
        small.raw(400, {"error": {"message": "Context length exceeded."}})
    with pytest.warns(UserWarning, match="ERR_CONTEXT_LENGTH"):
        assert list(label(both(), concurrency=1).answered_by) == ["Large"] * 3 + ["Small"]


def test_another_threshold_pays_only_for_the_rows_that_it_adds(telo, both, small, large, cache):
    both()
    label(telo["Small"], confidence=True)
    label(both(0.8))
    start_a_cell()
    assert list(label(both(0.9)).answered_by) == ["Small", "Large", "Large", "Large"]
    assert asked(small, large) == [4, 3]


def test_a_row_that_fails_later_keeps_the_doubtful_answer(both, small, large, cache):
    large.reply("", finish="content_filter")
    with pytest.warns(UserWarning, match="1 of 1 rows failed"):
        label(both(0.8), ["bad 0.6"])
    start_a_cell()
    assert list(label(both(0.8), ["bad 0.6"]).answered_by) == ["Large"]
    assert asked(small, large) == [1, 2]


def test_a_row_keeps_its_answer_when_the_first_model_is_back(both, small, large, cache):
    small.raw(*DOWN)
    for _ in range(2):
        with Telo() as telo, pytest.warns(UserWarning, match="HTTP 503"):
            assert list(label(both(on=telo), ROWS[:1]).answered_by) == ["Large"]
            usage = telo.usage()
    assert asked(small, large) == [1, 1]
    assert [(u.resource, u.model, u.cached_calls) for u in usage] == [("Both", "Large", 1)]


def test_the_answer_of_code_that_may_change_is_not_cached(telo, large, cache):
    script = scripted(telo, '"good"', '"bad"')
    declare(telo, large, "Large")
    fallback(telo, "Inner", "M", "Large")
    for expected in ("good", "bad"):
        start_a_cell()
        assert list(label(fallback(telo, "Both", "Inner", "Large"), ["?"]).value) == [expected]
    assert not script.replies


@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_recording_replays_who_answered(telo, both, small, large, is_resumed):
    earlier = label(both(0.8), confidence=True) if is_resumed else None
    telo.record("calls.jsonl")
    table = label(both(0.8), confidence=True, resume=earlier)
    telo.record("calls.jsonl", "replay")
    assert label(both(0.8), confidence=True).equals(table) and list(table.answered_by) == WHO
    assert asked(small, large) == [4, 2]


def test_a_failure_replays_with_no_key_and_no_header_is_stored(small, large, tmp_path, monkeypatch):
    def run(mode, threads):
        with Telo() as telo:
            secrets = {"key": {"env": "LARGE_KEY", "type": "string"}}
            app = {"kind": "Telo.Application", "metadata": {"name": "app"}, "secrets": secrets}
            telo.declare(json.dumps(app))
            declare(telo, small, "Small", headers={"X-Team": "private-team"}, timeout=threads)
            declare(telo, large, "Large", apiKey="${{ secrets.key }}")
            fallback(telo, "Inner", "Small", "Large")
            telo.record(tmp_path / "calls.jsonl", mode)
            return answer.plain(fallback(telo, "Both", "Inner").invoke(prompt="good 0.6"))

    small.raw(*DOWN)
    monkeypatch.setenv("LARGE_KEY", "large-0123456789")
    recorded = run("auto", 5)
    monkeypatch.delenv("LARGE_KEY")
    assert run("replay", 6) == run("auto", 7) == recorded and "by Large · " in recorded
    assert asked(small, large) == [1, 1]
    stored = (tmp_path / "calls.jsonl").read_text()
    assert "private-team" not in stored and "large-0123" not in stored


def test_max_cost_stops_at_the_paid_models_calls(both, large):
    with pytest.warns(UserWarning, match="maxCost"):
        table = label(both(0.8), ROWS * 3, maxCost=1)
    assert list(table.answered_by.dropna()) == WHO and asked(large) == [2]


def test_an_agent_goes_on_with_the_next_model_and_runs_no_tool_twice(telo, names, both, small):
    ran = []
    names["look"] = lambda: ran.append(1) or "good 0.6"
    both(0.8)
    telo.declare("""
        kind: Ai.Agent
        metadata: {name: Agent}
        model: !ref Both
        toolProviders: [{provider: {kind: Python.Tools, functions: [look]}}]
    """)
    small.reply(tool_calls=[("look", {})])
    result = telo["Agent"].invoke(prompt="?", schema=MOOD)
    assert [step.answered_by for step in result.iterations] == ["Small", "Large"]
    assert (result.value, result.model, ran) == ("good", "Large", [1])


def test_a_fallback_within_another_names_the_model_itself(telo, both, small, large):
    both(0.8)
    declare(telo, large, "Last")
    outer = fallback(telo, "Outer", "Both", "Last", least=0.7)
    table = label(outer)
    assert list(table.answered_by) == WHO and "answer_extras" not in table
    for _ in range(2):
        small.raw(*DOWN)
    large.raw(*DOWN)
    with pytest.warns(UserWarning, match="HTTP 503"):
        assert list(label(outer, ROWS[:2], concurrency=1).answered_by) == ["Last", "Large"]


def test_it_is_pickled_and_exported_with_its_models(telo, both, tmp_path):
    model = both(0.8)
    assert list(label(pickle.loads(pickle.dumps(model))).answered_by) == WHO
    telo.export(tmp_path / "app.yaml")
    with Telo() as other:
        other.load(tmp_path / "app.yaml")
        assert list(label(other["Both"], pd.Series(ROWS)).answered_by) == WHO


def test_a_recording_of_version_1_replays(telo):
    """Never record the sample again. The addresses are part of its keys, and are not reached."""
    for name, port in (("Small", 41187), ("Large", 36661)):
        declare(telo, SimpleNamespace(url=f"http://127.0.0.1:{port}/v1"), name)
    telo.record(Path(__file__).with_name("fallback-version-1.jsonl"), "replay")
    table = label(fallback(telo, "Both", "Small", "Large", least=0.8), ROWS[:2], confidence=True)
    assert list(table.answered_by) == WHO[:2]
    assert list(table.confidence) == pytest.approx([0.95, 0.75])


def test_inline_models_go_by_what_was_written_of_them(telo, small, large):
    def inline(server, model):
        return {"kind": "AiOpenai.OpenaiModel", "model": model, "baseUrl": server.url}

    models = [inline(small, "mini"), inline(large, "mini"), {"kind": "Local.Model"}]
    both = {"kind": "Ai.Fallback", "metadata": {"name": "Both"}, "models": models}
    telo.declare(json.dumps(both))
    small.raw(400, {"error": {"message": "No."}})
    result = telo["Both"].invoke(prompt="good 0.6")
    assert result.model == "mini #2"
    assert result.notices[0].startswith("mini (AiOpenai.OpenaiModel) failed")
    assert telo["Both"].invoke(prompt="good 0.6").model == "mini"
    assert [line.resource for line in telo.usage()] == ["mini", "mini #2"]
    assert telo.runtime.named("Both").referred()[-1].label == "Local.Model"


def test_a_batch_without_confidence_reuses_every_models_answers(telo, both, small, large, cache):
    label(both(0.8), confidence=True)
    start_a_cell()
    assert list(label(telo["Both"]).answered_by) == WHO
    assert label(telo["Small"]).error.isna().all()
    assert asked(small, large) == [4, 2]


def test_an_estimate_counts_the_tokens_of_the_rows_that_are_passed_on(telo, both):
    models = both(0.8), telo["Small"]
    two, one = (each.estimate(ROWS, prompt=str, schema=MOOD).input_tokens for each in models)
    assert (two.low, two.likely, two.high) == pytest.approx(
        (one.low, 1.5 * one.likely, 2 * one.high), abs=1
    )
