"""One odd tool never stops an agent, in any protocol."""

import json

import pytest

from telo_jupyter.modules.hosted.tools.schemas import plain, typed, usual
from telo_jupyter.notebook.views.result import reply, transcript

TEXT = {"type": "string"}
WORD = {"type": "string", "pattern": r"^(?!x)\p{L}+$"}


def having(**properties):
    return {"type": "object", "properties": properties}


@pytest.fixture
def odd(telo, names, model):
    def declare(parameters):
        names["echo"] = lambda **given: given
        tool = {"kind": "Python.Function", "function": "echo"}
        schemas = {"fine": having(q=TEXT), "odd": parameters}
        tools = [{"tool": tool, "name": name, "parameters": s} for name, s in schemas.items()]
        telo.declare(
            "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\n"
            f"toolProviders: [{{provider: {{kind: Ai.Tools, tools: {json.dumps(tools)}}}}}]"
        )
        return telo["A"]

    return declare


def offered(server):
    tools = [tool.get("function", tool) for tool in server.sent["tools"]]
    return {tool["name"]: tool.get("parameters", tool.get("input_schema")) for tool in tools}


def test_a_mended_schema_is_fitted_and_still_checks_arguments(odd, server):
    server.reply(tool_calls=[("odd", {"w": "x1"}), ("odd", {}), ("odd", {"w": "é", "r": 1})])
    server.reply("Done.")
    schema = {"properties": {"w": WORD | {"type": "str", "required": True}, "r": {"$ref": "#/no"}}}
    result = odd(schema).invoke(prompt="Go.")
    assert [call.state for call in result.steps[0].calls] == ["failed", "failed", "done"]
    assert offered(server)["odd"]["required"] == ["w"]
    assert "pattern" not in offered(server)["odd"]["properties"]["w"]
    assert result.notices == []


@pytest.mark.parametrize(
    "words",
    [
        "Invalid schema for function 'odd': no.",
        "tools.1.custom.input_schema: JSON schema is invalid",
        "* GenerateContentRequest.tools[0].function_declarations[1].parameters: no",
    ],
)
def test_a_tool_that_is_refused_in_every_form_is_left_out(odd, server, words):
    for _ in range(2):
        server.raw(400, {"error": {"message": words}})
    agent = odd(having(n={"type": "integer", "minimum": 1}))
    for result in (agent.invoke(prompt="Go."), agent.invoke(prompt="Again.")):
        notice = f"The tool 'odd' was left out, as the model's server refused it: {words}"
        assert result.notices == result["notices"] == [notice]
        assert notice in transcript.text(result)
        assert "was left out" in reply.ending(result)
    assert list(offered(server)) == ["fine"]
    assert len(server.requests) == 4


def test_a_refusal_that_names_no_tool_makes_them_plain(odd, server):
    server.raw(400, {"error": {"message": "failed to parse grammar"}})
    assert odd(having(s=TEXT | {"maxLength": 9000})).invoke(prompt="Go.").notices == []
    assert offered(server)["odd"] == having(s=TEXT | {"description": '{"maxLength":9000}'})


def test_a_union_at_the_root_becomes_one_object():
    schema = {
        "oneOf": [{"$ref": "#/$defs/A"}, having(k={"const": "b"}) | {"required": ["k"]}],
        "$defs": {"A": having(k={"const": "a"}, q=TEXT) | {"required": ["k", "q"]}},
    }
    fitted = usual(schema)
    assert fitted["properties"] == {"k": {"anyOf": [{"const": "a"}, {"const": "b"}]}, "q": TEXT}
    assert (fitted["type"], fitted["required"], "oneOf" in fitted) == ("object", ["k"], False)


@pytest.mark.parametrize("keyword", ["items", "prefixItems"])
def test_a_tuple_gets_items(keyword):
    fitted = usual(having(at={"type": "array", keyword: [TEXT, TEXT]}))
    assert fitted == having(at={"type": "array", "prefixItems": [TEXT, TEXT], "items": TEXT})


def test_the_plain_forms_hold_no_reference_and_type_every_value():
    node = having(pattern=TEXT, next={"$ref": "#/$defs/Node"})
    schema = having(first={"$ref": "#/$defs/Node"}) | {"$defs": {"Node": node}}
    assert plain(schema) == having(first=having(pattern=TEXT, next={}))
    assert TEXT in typed(having(x={}))["properties"]["x"]["anyOf"]
