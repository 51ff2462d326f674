import asyncio
import threading

import pytest
from starlette.responses import StreamingResponse

from telo_jupyter import InvokeError
from tests.support.scripted import scripted

CODECS = {
    "Lines": "Ndjson.Encoder",
    "Events": "Sse.Encoder",
    "Plain": "PlainText.Encoder",
    "Raw": "Octet.Encoder",
    "ToText": "PlainText.Decoder",
    "ToBytes": "Octet.Decoder",
}
USAGE = '"usage":{"promptTokens":6,"completionTokens":3,"totalTokens":9,"unit":"tokens","total":9}'


@pytest.fixture(autouse=True)
def codecs(telo):
    telo.declare("---\n".join(f"kind: {k}\nmetadata: {{name: {n}}}\n" for n, k in CODECS.items()))


@pytest.fixture
def bot(telo, server):
    telo.declare(f"""
        kind: Ai.TextStream
        metadata: {{name: Bot}}
        model: {{kind: AiOpenai.OpenaiModel, model: m, baseUrl: "{server.url}", maxRetries: 0}}
    """)
    return telo["Bot"]


def encoded(telo, name, *items):
    return list(telo[name].stream(input=iter(items)))


def failing():
    yield "a"
    raise InvokeError("ERR_GONE", 'lost "it"')


def test_ndjson_is_compact_with_numbers_as_javascript_writes_them(telo):
    assert encoded(telo, "Lines", {"b": 42.0, "a": [1e21, 1e-7, float("nan")]}, "é\n", None) == [
        b'{"b":42,"a":[1e+21,1e-7,null]}\n',
        '"é\\n"\n'.encode(),
        b"null\n",
    ]


def test_sse_frames(telo):
    items = [{"id": 7.0, "type": "tick", "n": 1}, {"id": None}, "a\nb"]
    assert encoded(telo, "Events", *items, {"type": "error", "error": {"message": "x"}}) == [
        b'id: 7\nevent: tick\ndata: {"n":1}\n\n',
        b"event: message\ndata: {}\n\n",
        b'event: message\ndata: "a\\nb"\n\n',
        b'event: error\ndata: {"error":{"message":"x"}}\n\n',
    ]


@pytest.mark.parametrize(
    "item", [None, 3, True, {"type": 3}, {"type": "a\nb"}, {"id": "a\rb"}, {"id": float("inf")}]
)
def test_a_bad_item_ends_sse_with_the_error_frame(telo, item):
    (frame,) = encoded(telo, "Events", item, "never written")
    assert frame.startswith(b'event: error\ndata: {"message":"Events (Sse.Encoder) ')


def test_a_failing_source_is_a_frame_or_is_raised(telo):
    assert list(telo["Lines"].stream(input=failing()))[1:] == [
        b'{"type":"error","error":{"message":"lost \\"it\\""}}\n'
    ]
    assert list(telo["Events"].stream(input=failing()))[1:] == [
        b'event: error\ndata: {"message":"lost \\"it\\""}\n\n'
    ]
    with pytest.raises(InvokeError) as caught:
        list(telo["Plain"].stream(input=failing()))
    assert caught.value.code == "ERR_GONE"


def test_plain_text_writes_the_answer_alone(telo):
    parts = [
        {"type": "reasoning-delta", "delta": "Hmm."},
        {"type": "tool-call", "toolCall": {}},
        {"type": "tool-result", "toolResult": {}},
        {"type": "text-delta", "delta": "é"},
        {"type": "finish"},
    ]
    assert encoded(telo, "Plain", *parts, "\ud83d", b"\xff") == [
        "é".encode(),
        "\ufffd".encode(),
        b"\xff",
    ]
    with pytest.raises(InvokeError, match="Overloaded"):
        encoded(telo, "Plain", {"type": "error", "error": {"message": "Overloaded"}})


def test_decoders_gather_before_they_decode(telo):
    assert telo["ToText"].invoke(input=iter([b"\xc3", b"\xa9", "!", b"\xff"])) == {
        "text": "é!\ufffd"
    }
    passed = telo["Raw"].stream(input=iter([b"\x00", b"\xff"]))
    assert telo["ToBytes"].invoke(input=passed) == {"bytes": b"\x00\xff"}


@pytest.mark.parametrize("name", ["Plain", "Raw", "ToText", "ToBytes"])
def test_an_item_of_another_sort_is_refused(telo, name):
    with pytest.raises(InvokeError) as caught:
        list(telo[name].invoke(input=iter([3]))["output"])
    assert caught.value.code == "ERR_INVALID_INPUT"


@pytest.mark.parametrize("name", CODECS)
def test_the_input_must_be_a_stream(telo, name):
    for inputs, code in [({}, "ERR_INPUT_INVALID"), ({"input": [b"a"]}, "ERR_INVALID_INPUT")]:
        with pytest.raises(InvokeError) as caught:
            telo[name].invoke(**inputs)
        assert caught.value.code == code


def test_nothing_is_read_before_it_is_asked_for(telo):
    model, read = scripted(telo), []
    telo["Lines"].invoke(input=telo["M"].stream(messages=[{"role": "user", "content": "Hi"}]))
    assert model.requests == []
    chunks = telo["Lines"].stream(input=(read.append(n) or n for n in range(9)))
    assert (next(chunks), read) == (b"0\n", [0])
    chunks.close()


def test_an_answer_pipes_into_a_file(telo, bot, server, tmp_path):
    server.reply("Nine", " rows.")
    with (tmp_path / "answer.ndjson").open("wb") as file:
        file.writelines(telo["Lines"].stream(input=bot.stream(prompt="How many?")))
    assert (tmp_path / "answer.ndjson").read_text() == (
        '{"type":"text-delta","delta":"Nine"}\n{"type":"text-delta","delta":" rows."}\n'
        f'{{"type":"finish",{USAGE},"finishReason":"stop"}}\n'
    )


@pytest.mark.parametrize("name", ["Lines", "Events", "Plain"])
def test_leaving_the_encoded_stream_hangs_up_on_the_model(telo, bot, server, name):
    server.reply("Nine", threading.Event(), " rows.")
    for chunk in telo[name].stream(input=bot.stream(prompt="How many?")):
        assert b"Nine" in chunk
        break
    assert server.hung_up.wait(30)


def served(chunks, leave_early):
    """The body that an ASGI client gets."""

    async def serve():
        body, started = [], asyncio.Event()

        async def send(message):
            if message.get("body"):
                body.append(message["body"])
                started.set()

        async def receive():
            await (started if leave_early else asyncio.Event()).wait()
            return {"type": "http.disconnect"}

        await StreamingResponse(chunks)({"type": "http"}, receive, send)
        return body

    return asyncio.run(serve())


def test_an_answer_pipes_into_a_web_response(telo, bot, server):
    server.reply("Nine")
    assert served(telo["Events"].stream(input=bot.stream(prompt="How many?")), False) == [
        b'event: text-delta\ndata: {"delta":"Nine"}\n\n',
        f'event: finish\ndata: {{{USAGE},"finishReason":"stop"}}\n\n'.encode(),
    ]


def test_a_web_client_that_leaves_hangs_up_on_the_model(telo, bot, server):
    server.reply("Nine", threading.Event(), " rows.")
    chunks = telo["Plain"].stream(input=bot.stream(prompt="How many?"))
    assert served(chunks, True) == [b"Nine"]
    assert server.hung_up.wait(30)


def test_an_encoder_of_ones_own(telo, names):
    class Shout:
        def __init__(self, config):
            pass

        async def invoke(self, inputs):
            return {"output": (text.upper().encode() async for text in inputs["input"])}

    names["Shout"] = Shout
    telo.declare("""
        kind: Telo.Definition
        metadata: {name: Shout}
        extends: Codec.Encoder
        controllers: ["python:Shout"]
        ---
        kind: Self.Shout
        metadata: {name: Loud}
    """)
    assert encoded(telo, "Loud", "a", "b") == [b"A", b"B"]
