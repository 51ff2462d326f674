import pandas as pd
import pytest

from telo_jupyter import Telo
from telo_jupyter.api.application import start_a_cell
from telo_jupyter.api.batch.estimate.range import Range
from telo_jupyter.api.batch.estimate.request import tokens_answered
from tests.support.retriever import retriever

REVIEWS = pd.DataFrame({"review": [f"The film number {n} was a joy to watch." for n in range(20)]})
PROMPT = """
kind: Ai.Prompt
metadata: {name: P}
model: !ref M
template: "Review: ${{ inputs.review }}"
"""


@pytest.fixture
def manifest(server, monkeypatch, tmp_path):
    monkeypatch.setenv("TELO_CACHE", "on")
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))
    return (
        f"kind: AiOpenai.OpenaiModel\nmetadata: {{name: M}}\nmodel: mine\nbaseUrl: {server.url}\n"
        f"price: {{input: 1000, output: 2000}}\n---{PROMPT}"
    )


def test_the_dollars_are_the_tokens_at_the_price(telo, server, manifest):
    telo.declare(manifest)
    estimate = telo["P"].estimate(REVIEWS, maxCost=1)
    assert (estimate.rows, estimate.cached_rows, estimate.rows_to_ask) == (20, 0, 20)
    tokens_in, tokens_out, cost = estimate.input_tokens, estimate.output_tokens, estimate.cost
    assert 0 < tokens_in.low < tokens_in.likely < tokens_in.high
    for side in ("low", "likely", "high"):
        dollars = (getattr(tokens_in, side) + 2 * getattr(tokens_out, side)) / 1000
        assert getattr(cost, side) == pytest.approx(dollars, rel=0.03)
    assert not server.requests


def test_cached_rows_cost_nothing_and_tell_how_long_answers_are(telo, server, manifest):
    rows = pd.concat([REVIEWS.head(1), REVIEWS, pd.DataFrame({"review": [None]})])
    with Telo({}) as earlier:
        earlier.declare(manifest)
        earlier["P"].map(REVIEWS.head(10))
    telo.declare(manifest)
    estimate = telo["P"].estimate(rows)
    # The first review stands twice, and has one stored answer.
    assert (estimate.rows, estimate.cached_rows, estimate.skipped_rows) == (22, 10, 1)
    assert estimate.output_tokens.likely == 11 * 3
    assert telo["P"].estimate(rows, fresh=True).cached_rows == 0
    with pytest.warns(UserWarning, match="1 ERR_MISSING_VALUE"):
        telo["P"].map(rows)
    assert len(server.requests) == 10 + estimate.rows_to_ask


@pytest.mark.parametrize(("name", "calls"), [("A", [("look", {})]), ("M", [])])
def test_a_row_is_cached_only_once_its_last_turn_is(telo, names, server, manifest, name, calls):
    """The agent's first turn calls a tool, and the model's is sent back."""
    names["look"] = lambda: "Here."
    tools = "[{provider: {kind: Python.Tools, functions: [look]}}]"
    telo.declare(manifest)
    telo.declare(f"kind: Ai.Agent\nmetadata: {{name: A}}\nmodel: !ref M\ntoolProviders: {tools}")
    given = {"prompt": str, "schema": {"type": "integer"}}
    server.reply("Wait.", tool_calls=calls)
    with pytest.warns(UserWarning, match="maxCost"):
        telo[name].map(["7"], **given, maxCost=0.001)
    start_a_cell()
    assert telo[name].estimate(["7"], **given).cached_rows == 0
    server.reply("7")
    telo[name].map(["7"], **given)
    start_a_cell()
    estimate = telo[name].estimate(["7"], **given)
    assert (estimate.cached_rows, len(server.requests)) == (1, 2)
    assert ("Tools run again" in str(estimate)) == (name == "A")


def test_resumed_and_recorded_rows_count_as_cached(telo, manifest, monkeypatch):
    monkeypatch.setenv("TELO_CACHE", "off")
    telo.declare(manifest)
    telo.record("calls.jsonl")
    earlier = telo["P"].map(REVIEWS.head(4))
    telo.record("calls.jsonl")
    assert telo["P"].estimate(REVIEWS).cached_rows == 4
    telo.record(None)
    assert telo["P"].estimate(REVIEWS, resume=earlier).cached_rows == 4


@pytest.mark.parametrize("key", ["", "apiKey: ${{ secrets.key }}"])
def test_it_needs_no_key(telo, manifest, key):
    telo.declare(
        "kind: Telo.Application\nmetadata: {name: A}\nsecrets: {key: {env: UNSET, type: string}}"
        f"\n---\nkind: AiOpenai.OpenaiModel\nmetadata: {{name: M}}\nmodel: gpt-4o-mini\n{key}\n---"
        + PROMPT
    )
    estimate = telo["P"].estimate(REVIEWS)
    dollars = (estimate.input_tokens.likely * 0.15 + estimate.output_tokens.likely * 0.6) / 1e6
    assert estimate.cost.likely == pytest.approx(dollars, rel=0.03)
    assert "the model's key is not set" in str(estimate)


def test_a_local_model_is_free_and_is_not_downloaded(telo, manifest, tmp_path):
    telo.declare(f"kind: Local.Model\nmetadata: {{name: M}}\n---{PROMPT}")
    assert "Cost: free" in str(telo["P"].estimate(REVIEWS))
    assert not (tmp_path / "cache" / "models").exists()


def test_estimates_add_up_and_an_unknown_price_never_reads_as_zero(telo, manifest):
    telo.declare(manifest)
    priced = telo["P"].estimate(REVIEWS)
    assert sum([priced, priced]).cost == priced.cost * 2
    telo.declare(manifest.replace("price: {input: 1000, output: 2000}", ""))
    both = sum([priced, telo["P"].estimate(REVIEWS)])
    assert (both.rows, both.input_tokens, both.cost) == (40, priced.input_tokens * 2, None)
    assert "Cost: unknown" in str(both)
    assert "No price is known for 'mine'" in str(both)


def test_a_fallback_costs_between_its_first_model_and_all(telo, manifest):
    telo.declare(manifest)
    alone = telo["P"].estimate(REVIEWS).cost
    telo.declare("kind: Ai.Fallback\nmetadata: {name: F}\nmodels: [{kind: Local.Model}, !ref M]")
    telo.declare(PROMPT.replace("!ref M", "!ref F"))
    assert telo["P"].estimate(REVIEWS).cost == Range(0, alone.likely / 2, alone.high)


def test_a_function_is_not_run(telo, names):
    names["fail"] = lambda review: 1 / 0
    telo.declare("kind: Python.Function\nmetadata: {name: F}\nfunction: fail")
    estimate = telo["F"].estimate(REVIEWS)
    assert (estimate.rows_to_ask, estimate.input_tokens, estimate.cost) == (20, None, None)


def test_an_answer_is_guessed_from_the_schema_and_the_limit():
    assert tokens_answered({"enum": ["yes", "no"]}, {"maxTokens": 1000}).high < 15
    assert tokens_answered(None, {"maxTokens": 1000}).high == 1000
    assert tokens_answered(None, {"max_tokens": 5}).likely == 5
    tree = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}}
    assert tokens_answered(tree, {}).low > 0


def test_passages_are_allowed_for_and_not_searched(telo, manifest):
    telo.declare(manifest)
    without = telo["P"].estimate(REVIEWS).input_tokens
    index = retriever(telo)
    telo.declare(f"{PROMPT}context: !ref Handbook")
    estimate = telo["P"].estimate(REVIEWS)
    assert estimate.input_tokens.low > without.high
    assert "Nothing was searched" in str(estimate)
    assert not index.queries
