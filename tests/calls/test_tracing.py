"""Spans, as the real SDK receives them."""

import asyncio
import json
import subprocess
import sys
from contextlib import closing

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from telo_jupyter import InvokeError
from tests.support.documents import EMBEDDING, Hashing
from tests.support.image_server import ImageServer, item, png
from tests.support.scripted import calls, scripted

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
AGENT = """
kind: Ai.Agent
metadata: {name: A}
model: !ref M
toolProviders: [{provider: {kind: Python.Tools, functions: [add]}}]
"""


@pytest.fixture
def spans(monkeypatch, caplog):
    """The ended spans. The global provider can be set only once, so it is not set."""
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    monkeypatch.delenv(CONTENT, raising=False)
    yield exporter.get_finished_spans
    # The SDK logs an attribute that it refuses, and a context that is left wrongly.
    assert not [r.message for r in caplog.get_records("call") if r.name.startswith("opentelemetry")]


def mine(name):
    return trace.get_tracer("test").start_as_current_span(name)


def family(spans):
    """Each span's name with its parent's, in the order in which they ended."""
    names = {span.context.span_id: span.name for span in spans}
    return [(span.name, span.parent and names[span.parent.span_id]) for span in spans]


def hosted(telo, server, key="none"):
    telo.declare(f"""
        kind: AiOpenai.OpenaiModel
        metadata: {{name: M}}
        model: small
        baseUrl: {server.url}
        apiKey: {key}
        options: {{temperature: 0.5, maxTokens: 9}}
    """)


def test_a_chat_call_has_the_conventions_attributes_and_no_content(telo, server, spans):
    hosted(telo, server)
    result = telo["M"].invoke(prompt="Private words", options={"maxTokens": 20})
    (span,) = spans()
    assert (span.name, span.kind) == ("chat small", trace.SpanKind.CLIENT)
    assert dict(span.attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "small",
        "gen_ai.request.temperature": 0.5,
        "gen_ai.request.max_tokens": 20,
        "gen_ai.output.type": "text",
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": result.usage.prompt_tokens,
        "gen_ai.usage.output_tokens": result.usage.completion_tokens,
        "server.address": "127.0.0.1",
        "server.port": int(server.url.split(":")[2].split("/")[0]),
        "telo.resource": "M",
        "telo.source": "service",
    }


@pytest.mark.parametrize("is_async", [False, True])
def test_an_agents_calls_and_tools_are_its_children(telo, names, spans, is_async):
    def add(a: int) -> int:
        with mine("inside"):
            return a + 1

    async def add_later(a: int) -> int:
        return add(a)

    add_later.__name__ = "add"
    names["add"] = add_later if is_async else add
    scripted(telo, calls(("add", {"a": 1})), "Two.")
    telo.declare(AGENT)
    with mine("job"):
        telo["A"].invoke(prompt="Private words")
    assert family(spans()) == [
        ("chat M", "invoke_agent A"),
        ("inside", "execute_tool add"),
        ("execute_tool add", "invoke_agent A"),
        ("chat M", "invoke_agent A"),
        ("invoke_agent A", "job"),
        ("job", None),
    ]
    written = "".join(span.to_json() for span in spans())
    assert not any(word in written for word in ("Private", "Two.", "arguments", "call.result"))


def test_the_current_span_is_the_parent_however_the_call_is_made(telo, spans):
    scripted(telo)
    with mine("streamed"):
        for part in telo["M"].stream(prompt="Hi"):
            if part["type"] == "text-delta":
                with mine("reader"):
                    pass
    with mine("batch"):
        telo["M"].map(["a", "b"], prompt=str)

    async def awaited():
        with mine("awaited"):
            await telo["M"].ainvoke(prompt="Hi")

    asyncio.run(awaited())
    parents = [parent for name, parent in family(spans()) if name == "chat M"]
    assert parents == ["streamed", "batch", "batch", "awaited"]
    assert ("reader", "streamed") in family(spans())


def test_only_a_paid_call_has_tokens(telo, server, spans, monkeypatch, tmp_path):
    monkeypatch.setenv("TELO_CACHE", "on")
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))
    hosted(telo, server)
    for file, mode in [("a", "auto"), ("b", "auto"), ("a", "replay")]:
        telo.record(f"{file}.jsonl", mode)
        telo["M"].map(["Hi"], prompt=str)
    told = [
        (s.attributes["telo.source"], "gen_ai.usage.input_tokens" in s.attributes) for s in spans()
    ]
    assert told == [("service", True), ("cache", False), ("recording", False)]


def test_content_is_there_when_asked_for(telo, names, spans, monkeypatch):
    def add(a: int) -> int:
        return a + 1

    monkeypatch.setenv(CONTENT, "SPAN_ONLY")
    names["add"] = add
    scripted(telo, calls(("add", {"a": 1})), "Two.")
    telo.declare(AGENT)
    picture = {"type": "image", "data": b"\x89PNG", "mediaType": "image/png"}
    question = {"role": "user", "content": [{"type": "text", "text": "Add."}, picture]}
    telo["A"].invoke(messages=[question])
    _, tool, last, _ = (span.attributes for span in spans())
    assert (tool["gen_ai.tool.call.arguments"], tool["gen_ai.tool.call.result"]) == ('{"a":1}', "2")
    assert [each["parts"] for each in json.loads(last["gen_ai.input.messages"])] == [
        [{"type": "text", "content": "Add."}, {"type": "image", "mime_type": "image/png"}],
        [{"type": "tool_call", "id": "call_0_0", "name": "add", "arguments": {"a": 1}}],
        [{"type": "tool_call_response", "id": "call_0_0", "response": "2"}],
    ]
    assert json.loads(last["gen_ai.output.messages"]) == [
        {
            "role": "assistant",
            "parts": [{"type": "text", "content": "Two."}],
            "finish_reason": "stop",
        }
    ]


def test_a_secret_is_in_no_span(telo, server, spans, monkeypatch):
    monkeypatch.setenv(CONTENT, "true")
    monkeypatch.setenv("SERVER_PASS", "correct-horse")
    telo.declare("kind: Telo.Application\nmetadata: {name: App}\n"
                 "secrets: {key: {env: SERVER_PASS, type: string}}")  # fmt: skip
    hosted(telo, server, '"${{ secrets.key }}"')
    telo["M"].invoke(prompt="My key is correct-horse.")
    (span,) = spans()
    assert "My key is [secret]." in span.attributes["gen_ai.input.messages"]
    assert "horse" not in span.to_json()


@pytest.mark.parametrize(
    "failure",
    [
        InvokeError("ERR_REFUSED", "No: Private words"),
        [{"type": "error", "error": {"code": "ERR_REFUSED", "message": "No: Private words"}}],
    ],
)
def test_a_failure_gives_its_code_and_not_its_message(telo, spans, failure):
    scripted(telo, failure)
    with pytest.raises(InvokeError):
        telo["M"].invoke(prompt="Private words")
    (span,) = spans()
    assert (span.status.is_ok, span.attributes["error.type"]) == (False, "ERR_REFUSED")
    assert "Private" not in span.to_json()


def test_a_tool_that_fails_or_never_runs_has_a_failed_span(telo, names, spans):
    def add(a: int) -> int:
        raise ValueError("Private words")

    names["add"] = add
    scripted(telo, calls(("add", {"a": 1}), ("subtract", {})), "Sorry.")
    telo.declare(AGENT)
    telo["A"].invoke(prompt="Add.")
    failed = {span.name: span.attributes["error.type"] for span in spans() if not span.status.is_ok}
    assert failed == {"execute_tool add": "tool_error", "execute_tool subtract": "tool_error"}
    assert not any("Private" in span.to_json() for span in spans())


def test_a_stream_that_is_left_early_ends_its_span(telo, spans):
    scripted(telo, "One two three.")
    with closing(telo["M"].stream(prompt="Count.")) as parts:
        next(parts)
    assert [span.name for span in spans()] == ["chat M"]


def test_without_an_sdk_nothing_of_opentelemetry_is_imported():
    code = """
import sys
from telo_jupyter import Telo
from tests.support.documents import EMBEDDING, Hashing
from tests.support.scripted import scripted
scripted(telo := Telo({}))
assert telo["M"].invoke(prompt="Hi").text == "Hi"
assert "opentelemetry" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_texts_that_share_a_request_share_a_span(telo, names, spans):
    names["Hashing"] = Hashing
    telo.declare(EMBEDDING)
    telo.declare("kind: Self.Hashing\nmetadata: {name: E}")
    telo["E"].invoke(input=["one", "two words", "three"])
    (span,) = spans()
    assert (span.name, span.attributes["telo.items"]) == ("embeddings E", 3)
    assert span.attributes["gen_ai.usage.input_tokens"] == telo.usage()[0].usage.prompt_tokens > 0


def test_a_search_has_its_embeddings_as_children(telo, names, spans, monkeypatch, tmp_path):
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))
    names.update(Hashing=Hashing, notes=["Staff get 25 days."])
    telo.declare(EMBEDDING)
    telo.declare("""
        kind: Docs.Index
        metadata: {name: Notes}
        sources: ["python:notes"]
        embedding: {kind: Self.Hashing}
    """)
    telo["Notes"].invoke(query="Private words")
    *inner, search = family(spans())
    assert search == ("retrieval Notes", None)
    assert {(name.split()[0], parent) for name, parent in inner} == {("embeddings", search[0])}
    assert not any("Private" in span.to_json() for span in spans())


def test_a_picture_has_a_span(telo, spans):
    with ImageServer() as painter:
        painter.reply(item(png("red")))
        telo.declare(f"""
            kind: Ai.Image
            metadata: {{name: Draw}}
            model: {{kind: AiOpenai.OpenaiImageModel, model: brush, baseUrl: "{painter.url}"}}
        """)
        telo["Draw"].invoke(prompt="A square")
    (span,) = spans()
    assert (span.name, span.attributes["gen_ai.output.type"]) == ("generate_content brush", "image")
    assert span.attributes["gen_ai.response.finish_reasons"] == ("stop",)
