"""The kinds over a client, here a user's own."""

import pytest

from tests.modules.mcp.servers.support import failure, manifest

IMAGE = {"type": "image", "data": "aGVsbG8=", "mimeType": "image/png"}
IMAGE_PART = {"type": "image", "data": "aGVsbG8=", "mediaType": "image/png"}
LEFT_OUT = "Its data is left out, as a model cannot be given it."


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture
def answering(telo, names):
    def declare(answer):
        class Own:
            def __init__(self, config):
                pass

            async def invoke(self, request):
                return answer(request["params"]) if callable(answer) else answer

        names["Own"] = Own
        definition = "kind: Telo.Definition\nmetadata: {name: Own}\nextends: Mcp.Client\n"
        telo.declare(f"{definition}controllers: ['python:Own']\n---\n{manifest('Self.Own')}")
        return telo

    return declare


@pytest.mark.parametrize(
    ("result", "value"),
    [
        ({"content": [text("a")]}, [text("a")]),
        ({"content": [text("a") | {"annotations": {"priority": 1}}]}, [text("a")]),
        ({"content": [text("0")], "structuredContent": 0}, 0),
        ({"content": [text("a")], "structuredContent": {}}, [text("a")]),
        ({"content": [text('{ "n": 1 }')], "structuredContent": {"n": 1}}, {"n": 1}),
        (
            {"content": [text("a"), text("2")], "structuredContent": {"r": ["a", 2]}},
            {"r": ["a", 2]},
        ),
        (
            {"content": [text("Stale."), text('{"n": 1}')], "structuredContent": {"n": 1}},
            [text("Stale.\n"), text('{"n":1}')],
        ),
        ({"toolResult": 1}, {"toolResult": 1}),
        (
            {"content": [text("n: 1"), IMAGE], "structuredContent": {"n": 1, "png": "aGVsbG8="}},
            [text("n: 1\n"), text('{"n":1,"png":"[attached]"}'), IMAGE_PART],
        ),
        (
            {"content": [IMAGE, {"type": "audio", "data": "aGk=", "mimeType": "audio/wav"}]},
            [IMAGE_PART, text(f"[audio: audio/wav. {LEFT_OUT}]")],
        ),
        (
            {"content": [IMAGE | {"mimeType": "image/svg+xml"}]},
            [text(f"[image: image/svg+xml. {LEFT_OUT}]")],
        ),
        (
            {
                "content": [
                    {"type": "resource", "resource": {"uri": "a:1", "text": "Hi"}},
                    {"type": "resource", "resource": {"blob": "aGVsbG8=", "mimeType": "image/png"}},
                    {"type": "resource_link", "uri": "a:2", "name": "Notes"},
                    {"type": "chart", "points": [1]},
                ]
            },
            [
                text("[resource: a:1]\nHi"),
                IMAGE_PART,
                text("[resource_link: a:2, Notes]"),
                text('{"type":"chart","points":[1]}'),
            ],
        ),
    ],
)
def test_what_a_result_becomes(answering, result, value):
    assert answering(result)["Tools"].call_tool("t") == value


def test_an_error_without_text_tells_its_structured_value(answering):
    telo = answering({"isError": True, "content": [], "structuredContent": {"why": "full"}})
    assert failure(telo["Tools"].call_tool, "t").message == (
        'AiMcp.ToolProvider "Tools": MCP tool "t" returned an error. {"why":"full"}'
    )


def test_pages_are_followed_and_a_bare_tool_gets_defaults(answering):
    pages = {None: {"tools": [{"name": "a"}], "nextCursor": "2"}, "2": {"tools": [{"name": "b"}]}}
    telo = answering(lambda params: pages[params.get("cursor")])
    assert telo["List"].invoke() == {"tools": [{"name": "a"}, {"name": "b"}]}
    assert telo["Tools"].list_tools()[1] == {
        "name": "b",
        "parameters": {"type": "object", "additionalProperties": True},
        "hints": {"readOnly": False, "destructive": True},
    }


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ({"tools": [], "nextCursor": "again"}, "repeats a page"),
        (lambda params: {"tools": [], "nextCursor": params.get("cursor", "") + "x"}, "1,000 pages"),
        ({}, "'tools' is missing"),
        ({"tools": [{}]}, "'tools[0].name' is missing"),
    ],
)
def test_a_list_that_is_endless_or_malformed_is_refused(answering, answer, said):
    error = failure(answering(answer)["Tools"].list_tools)
    assert (error.code, said in error.message) == ("ERR_MCP_PROTOCOL", True), error


def test_tools_call_checks_its_inputs_and_the_reply(answering):
    call = answering({})["Call"].invoke
    assert failure(call, name="t").code == "ERR_MCP_PROTOCOL"
    assert "did you mean 'arguments'" in failure(call, name="t", argument={}).message
