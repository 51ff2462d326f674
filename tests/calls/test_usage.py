import asyncio
import threading

import pytest

from telo_jupyter import InvokeError
from telo_jupyter.calls.limits import waiting
from telo_jupyter.notebook.views import answer
from telo_jupyter.notebook.views.usage import usage_table
from telo_jupyter.plugin.calls.cost import Charges, Pricing
from telo_jupyter.plugin.calls.usage import Usage
from tests.support.chat_server import SEVER
from tests.support.scripted import scripted

MILLION = 1_000_000


@pytest.fixture
def hosted(telo, server):
    def declare(name, model):
        telo.declare(
            f"kind: AiOpenai.OpenaiModel\nmetadata: {{name: {name}}}\n"
            f"model: {model}\nbaseUrl: {server.url}"
        )
        return telo[name]

    return declare


def price(tariff, usage):
    return Charges({(tariff, usage): 1}).estimate().total


def test_the_address_decides_whose_prices_apply():
    usage = Usage(1000, 1000)
    at_openai = price(Pricing("gpt-4o-mini", "https://api.openai.com/v1"), usage)
    assert at_openai == pytest.approx((0.15 + 0.60) / 1000)
    assert price(Pricing("gpt-4o-mini", "https://proxy.example", "openai"), usage) == at_openai
    assert price(Pricing("gpt-4o-mini", "https://proxy.example"), usage) is None
    assert price(Pricing("no-such-model", "https://api.openai.com/v1", "openai"), usage) is None
    assert price(Pricing("gpt-4o-mini", vendor="openai"), Usage()) is None
    assert price(Pricing("mine", free=True), Usage()) == 0


def test_cache_reads_cost_less_and_writes_more():
    claude = Pricing("claude-sonnet-4-0", vendor="anthropic")
    read, plain = price(claude, Usage(1000, 0, cached_tokens=900)), price(claude, Usage(1000, 0))
    assert read < plain < price(claude, Usage(1000, 0, cache_write_tokens=900))


def test_the_footer_shows_a_price_or_that_it_is_unknown(hosted, server):
    server.reply("Hi", usage=(MILLION, 0))
    known = hosted("Gpt", "gpt-4o-mini").invoke(prompt="x")
    unknown = hosted("Own", "llama3.2").invoke(prompt="x")
    assert (known.cost, unknown.cost) == (pytest.approx(0.15), None)
    assert "about $0.15" in answer.plain(known)
    assert "price unknown" in answer.plain(unknown)


def test_an_agents_header_includes_what_its_tools_spent(telo, names, hosted, server):
    gpt = hosted("Gpt", "gpt-4o-mini")
    names["consult"] = lambda: gpt.invoke(prompt="x").text
    telo.declare(
        "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref Gpt\n"
        "toolProviders: [{provider: {kind: Python.Tools, functions: [consult]}}]"
    )
    server.reply(tool_calls=[("consult", {})], usage=(MILLION, 0))
    server.reply("Inner", usage=(MILLION, 0))
    server.reply("Done", usage=(MILLION, 0))
    html = answer.html(telo["A"].invoke(prompt="x")).replace("<span>$</span>", "$")
    assert "1 step · 2,000,000 tokens · about $0.45" in html


def test_the_usage_table_keeps_replays_and_unknowns_apart(telo, hosted, server):
    gpt, own = hosted("Gpt", "gpt-4o-mini"), hosted("Own", "llama3.2")
    server.reply("Hi", usage=(MILLION, 0))
    for _ in range(2):
        telo.record("answers.jsonl")
        gpt.invoke(prompt="x")
    own.invoke(prompt="x")
    server.reply("So far", SEVER)
    with pytest.raises(InvokeError):
        list(own.stream(prompt="y"))
    assert [row[2:] for row in usage_table(telo.usage())[1]] == [
        ["1", "1,000,000", "0", "about $0.15", "1", "1,000,000", "0"],
        ["2", "at least 6", "at least 3", "unknown", "0", "0", "1"],
        [
            "3",
            "at least 1,000,006",
            "at least 3",
            "about $0.15, and 2 calls of unknown price",
            "1",
            "1,000,000",
            "1",
        ],
    ]


@pytest.mark.parametrize(("code", "counted"), [("ERR_TIMEOUT", [1]), ("ERR_AUTHENTICATION", [0])])
def test_a_call_that_broke_off_before_any_text_is_counted_and_a_refused_one_is_not(
    telo, code, counted
):
    scripted(telo, InvokeError(code, "No answer."))
    with pytest.raises(InvokeError):
        telo["M"].invoke(prompt="x")
    assert [line.uncounted_calls for line in telo.usage()] == counted
    assert [(line.calls, line.failed_calls) for line in telo.usage()] == [(counted[0], 1)]


def test_a_buffered_call_that_is_interrupted_is_counted_at_an_unknown_price(telo, hosted, server):
    async def interrupt():
        call = asyncio.create_task(hosted("Gpt", "gpt-4o-mini").ainvoke(prompt="x"))
        assert await asyncio.to_thread(server.waiting.wait, 60)
        call.cancel()
        await asyncio.wait([call])

    server.reply(threading.Event(), "Too late")
    asyncio.run(interrupt())
    (row,) = usage_table(telo.usage())[1]
    assert row[2:] == ["1", "unknown", "unknown", "unknown"]


def test_an_interrupted_wait_for_a_retry_is_no_call(telo, hosted, server, monkeypatch):
    async def interrupted(seconds, unless):
        raise asyncio.CancelledError

    monkeypatch.setattr(waiting, "_sleep", interrupted)
    server.raw(429, {"error": {"message": "Slow down"}}, {"Retry-After": "60"})
    with pytest.raises(asyncio.CancelledError):
        hosted("Gpt", "gpt-4o-mini").invoke(prompt="x")
    assert (len(server.requests), telo.usage()) == (1, [])


@pytest.mark.parametrize(
    ("usage", "header", "footer"),
    [((6, 3), "18 tokens", "12 tokens in"), (None, "at least 9 tokens", "at least 6 tokens in")],
)
def test_a_sum_of_only_some_turns_says_so(telo, names, hosted, server, usage, header, footer):
    hosted("Gpt", "gpt-4o-mini")
    names["peek"] = lambda: "A row."
    telo.declare(
        "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref Gpt\n"
        "toolProviders: [{provider: {kind: Python.Tools, functions: [peek]}}]"
    )
    server.reply(tool_calls=[("peek", {})], usage=usage)
    server.reply("Done")
    result = telo["A"].invoke(prompt="x")
    assert f"step · {header}" in answer.html(result)
    assert f"gpt-4o-mini · {footer}" in answer.plain(result)
