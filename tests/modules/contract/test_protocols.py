"""What every protocol does alike, seen from `Telo` and from the wire."""

import asyncio
import json
import logging
import threading
import traceback

import pytest
from pydantic import BaseModel

from telo_jupyter.errors import InvokeError
from telo_jupyter.testing import check_model
from tests.support.chat_client import text_of
from tests.support.chat_server import SEVER, chunk
from tests.support.protocols import declaration, event

KEY = "sk-test-0123456789abcdef"
PORTO = ("population", {"city": "Porto"})
PIXEL = {"type": "image", "data": b"\x89PNG", "mediaType": "image/png"}
AMBIENT = (
    *("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "ANTHROPIC_WORKSPACE_ID"),
)
OPENING = {
    "chat": chunk({"content": "Nine"}),
    "responses": event("response.output_text.delta", delta="Nine"),
    "messages": event("content_block_start", index=0, content_block={"text": "Nine"}),
}


class City(BaseModel):
    name: str
    people: int | None = None


def buffered(handle, **inputs):
    return handle.invoke(**inputs)


def streamed(handle, **inputs):
    parts = handle.stream(**inputs)
    list(parts)
    return parts.result


either_way = pytest.mark.parametrize("ask", [buffered, streamed])


def failure_of(ask, handle, **inputs):
    with pytest.raises(InvokeError) as caught:
        ask(handle, **{"prompt": "Hello", **inputs})
    return caught.value


@either_way
def test_an_answer(model, server, ask):
    server.reply("Nine", " rows.", reasoning="Count them.")
    result = ask(model, prompt="How many?", system="Be brief.")
    assert (result.text, result.reasoning) == ("Nine rows.", "Count them.")
    assert (result.usage.total_tokens, result.finish_reason) == (9, "stop")
    assert server.sent["stream"] is (ask is streamed)
    assert "Be brief." in json.dumps(server.sent)


def test_a_delta_arrives_before_the_answer_ends(model, server):
    server.reply("Nine", gate := threading.Event(), " rows.")
    parts = model.stream(prompt="How many?")
    assert next(parts) == {"type": "text-delta", "delta": "Nine"}
    gate.set()
    assert [part["type"] for part in parts] == ["text-delta", "finish"]


def test_the_checks_for_provider_authors(telo, server):
    telo.declare(server.declaration("M", apiKey="${{ 'sk-' + 'test-0123456789abcdef' }}"))
    assert "early close" in check_model(telo["M"], secrets=[KEY])


def test_usage_has_the_cache_inside_the_prompt(model, server, api):
    cache, thought = {"cached_tokens": 70, "cache_write_tokens": 20}, {"reasoning_tokens": 5}
    reported = {
        "chat": {"prompt_tokens": 100, "prompt_tokens_details": cache}
        | {"completion_tokens": 8, "completion_tokens_details": thought},
        "responses": {"input_tokens": 100, "input_tokens_details": cache}
        | {"output_tokens": 8, "output_tokens_details": thought},
        "messages": {"input_tokens": 10, "cache_read_input_tokens": 70, "output_tokens": 8}
        | {"cache_creation_input_tokens": 20, "output_tokens_details": {"thinking_tokens": 5}},
    }
    server.reply("Hi", usage=reported[api])
    assert list(model.stream(prompt="Hello"))[-1]["usage"] == {
        "promptTokens": 100,
        "completionTokens": 8,
        "totalTokens": 108,
        "cachedTokens": 70,
        "cacheWriteTokens": 20,
        "reasoningTokens": 5,
    }
    server.reply("Hi", usage=None)
    assert "usage" not in list(model.stream(prompt="Hello"))[-1]


@either_way
def test_tools(model, server, agent, names, ask):
    server.reply("Looking.", tool_calls=[PORTO, ("population", {"city": "Atlantis"})])
    server.reply("231,800.")
    assert ask(agent(), prompt="Porto?").text == "231,800."
    assert names["asked"] == ["Porto", "Atlantis"]
    wire = json.dumps(server.sent)
    assert (wire.count('"call_0"'), wire.count('"call_1"')) == (2, 2)
    assert wire.index("Looking.") < wire.index("231800") < wire.index('"Error: ')


def test_a_tool_name_is_mapped_there_and_back(model, server):
    server.reply(tool_calls=[("rows_peek", {})])
    tools = [{"name": "rows.peek", "parameters": {}}]
    choice = {"toolChoice": {"type": "function", "function": {"name": "rows.peek"}}}
    result = model.invoke(prompt="Look", tools=tools, options=choice)
    assert result.messages[-1]["toolCalls"][0]["name"] == "rows.peek"
    assert json.dumps(server.sent).count("rows_peek") == 2


@either_way
@pytest.mark.parametrize("written", ['{"city": "Por', '{"city": "Por"}', ""])
def test_tool_input_cut_short_never_runs(model, server, agent, names, ask, written):
    server.reply(tool_calls=[("population", written)], finish="length")
    ask(agent(), prompt="Porto?")
    assert names["asked"] == []
    assert "Error: invalid arguments" in json.dumps(server.sent)


@either_way
def test_a_typed_answer(model, server, api, ask):
    server.reply('{"name": "Porto",', ' "people": null}')
    assert ask(model, prompt="A city", schema=City).value == City(name="Porto")
    native = {"chat": "response_format", "responses": "text", "messages": "output_config"}[api]
    assert '"people"' in json.dumps(server.sent[native])


def test_a_refused_schema_format_moves_into_the_prompt_and_is_still_checked(model, server, api):
    field = {"chat": "response_format", "responses": "text.format"}.get(api, "output_config.format")
    server.raw(400, {"error": {"message": f"{field} is unavailable"}})
    server.reply('{"people": 1}')
    server.reply('{"name": "Porto"}')
    assert model.invoke(prompt="A city", schema=City).value == City(name="Porto")
    retried = json.dumps(server.requests[1].body)
    assert "json_schema" not in retried
    assert "fits this schema" in retried
    assert "people" in retried


def test_images_in_a_prompt_and_in_a_tool_result(model, server, agent, names):
    names["chart"] = [{**PIXEL, "data": b"chart!"}]
    server.reply(tool_calls=[("population", {"city": "Chart"})])
    agent().invoke(prompt=[{"type": "text", "text": "See"}, PIXEL])
    wire = json.dumps(server.sent)
    assert (wire.count("iVBORw=="), wire.count("Y2hhcnQh"), wire.count("image/png")) == (1, 1, 2)


def test_an_image_in_a_system_message_is_refused(model, server):
    messages = [{"role": "system", "content": [PIXEL]}, {"role": "user", "content": "Hi"}]
    assert (
        "cannot hold an image"
        in failure_of(buffered, model, prompt=None, messages=messages).message
    )
    assert not server.requests


def test_leaving_a_stream_closes_its_connection(model, server):
    server.reply("Nine", threading.Event())
    parts = model.stream(prompt="Hello")
    next(parts)
    parts.close()
    assert server.hung_up.wait(30)


def test_cancelling_a_buffered_call_closes_its_connection(model, server):
    async def cancel():
        call = asyncio.create_task(model.ainvoke(prompt="Hello"))
        assert await asyncio.to_thread(server.waiting.wait, 60)
        call.cancel()
        await asyncio.gather(call, return_exceptions=True)

    server.reply("Nine", threading.Event())
    asyncio.run(cancel())
    assert server.hung_up.wait(30)


@pytest.mark.parametrize(
    "ending", [[], [SEVER], ['data: {"ty']], ids=["clean", "severed", "midway"]
)
def test_a_cut_stream_gives_its_text_and_then_raises(model, server, api, ending):
    server.raw(body=[OPENING[api], *ending])
    parts = []
    with pytest.raises(InvokeError) as caught:
        parts.extend(model.stream(prompt="Hello"))
    assert (text_of(parts), caught.value.code) == ("Nine", "ERR_STREAM_CUT")


def test_an_error_with_status_200(model, server, api):
    error = {"type": "overloaded_error", "message": "Overloaded"}
    late = {
        "chat": f"data: {json.dumps({'error': error})}\n\n",
        "responses": event("response.failed", response={"error": error}),
        "messages": event("error", error=error),
    }
    for body in ({"error": error}, event("error", message="Overloaded"), OPENING[api] + late[api]):
        server.raw(body=body)
        failure = failure_of(streamed, model)
        assert (failure.code, failure.message.split("\n")[1]) == ("ERR_PROVIDER", "  Overloaded")
    assert failure.partial.text == "Nine"


@pytest.mark.parametrize("body", ["<html><title>Sign in</title></html>", {"ok": True}])
def test_something_else_with_status_200(model, server, body):
    server.raw(body=body)
    assert "not a model's answer" in failure_of(buffered, model).message


def test_a_busy_server_is_tried_again(telo, server):
    telo.declare(server.declaration("M", maxRetries=1))
    server.raw(529, {"error": {"message": "Overloaded"}}, {"Retry-After": "0"})
    server.reply("Hi")
    assert telo["M"].invoke(prompt="Hello").text == "Hi"


def test_a_redirect_is_not_followed(model, server):
    server.raw(307, "", {"Location": f"{server.url}/elsewhere"})
    assert failure_of(buffered, model).code == "ERR_NETWORK_UNREACHABLE"
    assert len(server.requests) == 1


def test_a_key_shows_nowhere(telo, server, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.warns(UserWarning, match="apiKey"):
        telo.declare(server.declaration("M", apiKey=KEY))
    server.raw(401, {"error": {"message": f"Bad key {KEY}"}}, {"X-Echo": KEY})
    server.reply(KEY[:9], KEY[9:], reasoning=KEY, tool_calls=[("f", {"key": KEY})])
    failure = failure_of(buffered, telo["M"])
    parts = list(telo["M"].stream(prompt="Hello"))
    assert failure.code == "ERR_AUTHENTICATION"
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    shown = [traceback.format_exception(failure), parts, text_of(parts), telo["M"].snapshot()]
    assert KEY not in repr(shown) + caplog.text


def test_a_key_echoed_by_a_good_response_stays_out_of_the_log(telo, server, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.warns(UserWarning, match="apiKey"):
        telo.declare(server.declaration("M", apiKey=KEY))
    server.raw(200, {}, {"X-Echo": KEY, "X-Request-Id": KEY, "Request-Id": KEY})
    assert failure_of(buffered, telo["M"]).code == "ERR_PROVIDER"
    assert KEY not in caplog.text


@pytest.fixture
def ambient(monkeypatch):
    for name in AMBIENT:
        monkeypatch.setenv(name, f"ambient-{name}")
    for vendor in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", f"X-Team: ambient-{vendor}")


def test_no_ambient_credential_goes_to_a_custom_address(ambient, model, server):
    model.invoke(prompt="Hello")
    headers = server.requests[0].headers
    assert "ambient" not in str(headers)
    assert (headers["Authorization"], headers["X-Api-Key"]) == (None, None)


def test_the_default_address_gets_its_own_vendors_credentials(ambient, telo, network, api):
    telo.declare(declaration(api, "M", None))
    telo["M"].invoke(prompt="Hello")
    vendor, other = ("ANTHROPIC", "OPENAI") if api == "messages" else ("OPENAI", "ANTHROPIC")
    headers = network.requests[0].headers
    assert headers["Authorization"] == f"Bearer ambient-{vendor}_API_KEY"
    assert headers["X-Team"] == f"ambient-{vendor}"
    assert other not in str(headers)
