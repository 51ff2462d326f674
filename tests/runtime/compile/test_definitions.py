import pytest

from telo_jupyter import InvokeError, TeloError
from tests.support.scripted import scripted

SHOUT = """
kind: Telo.Definition
metadata: {name: Shout}
extends: Ai.Model
controllers: ["python:Shout"]
schema:
  type: object
  additionalProperties: false
  properties: {suffix: {type: string, default: "!"}, apiKey: {type: string}}
"""


class Shout:
    def __init__(self, config):
        self.suffix = config["suffix"]

    def invoke(self, request):
        return {
            "text": request["messages"][-1]["content"].upper() + self.suffix,
            "finishReason": "stop",
        }


def test_a_class_and_a_definition_make_a_model_that_also_streams(telo, names):
    telo.declare(SHOUT + "---\nkind: Self.Shout\nmetadata: {name: Loud}")
    names["Shout"] = Shout
    result = telo["Loud"].invoke(prompt="hi")
    assert (result.text, result.usage.total_tokens) == ("HI!", None)
    assert list(telo["Loud"].stream(prompt="hi")) == [
        {"type": "text-delta", "delta": "HI!"},
        {"type": "finish", "finishReason": "stop"},
    ]


def test_redefining_the_class_takes_effect_on_the_next_call(telo, names):
    names["Shout"] = Shout
    telo.declare(SHOUT + "---\nkind: Self.Shout\nmetadata: {name: Loud}")
    telo["Loud"].invoke(prompt="hi")
    names["Shout"] = lambda config: Shout({"suffix": "?"})
    assert telo["Loud"].invoke(prompt="hi").text == "HI?"


def test_a_missing_class_is_named_at_the_first_call(telo):
    telo.declare(SHOUT + "---\nkind: Self.Shout\nmetadata: {name: Loud}")
    with pytest.raises(TeloError, match=r"'Shout' is not defined\. Run the cell"):
        telo["Loud"].invoke(prompt="hi")


def test_a_custom_models_snapshot_has_no_key(telo, names):
    names["Shout"] = Shout
    with pytest.warns(UserWarning):
        telo.declare(SHOUT + "---\nkind: Self.Shout\nmetadata: {name: Loud}\napiKey: abc123xyz")
    assert telo["Loud"].snapshot() == {"suffix": "!"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SHOUT + "---\nkind: Self.Shout\nmetadata: {name: L}\nsufix: x", "Did you mean 'suffix'"),
        (SHOUT + "---\nkind: Self.Shout\nmetadata: {name: L}\nsuffix: 1", "not of type 'string'"),
        (SHOUT + "---\nkind: Shout\nmetadata: {name: L}", "Did you mean 'Self.Shout'"),
        (SHOUT.replace("python:Shout", "pkg:npm/x@1#y"), "JavaScript .* not supported"),
        (SHOUT.replace("python:Shout", "python:a b"), "A target is"),
        (SHOUT.replace("Ai.Model", "Ai.Modle"), "Did you mean 'Ai.Model'"),
        (SHOUT.replace("Ai.Model", "Self.Shout"), "extends itself"),
        (SHOUT.replace("type: object", "type: objekt"), "Not a valid JSON Schema"),
        (SHOUT.replace("{type: string}", "{x-telo-ref: Ai.Nope}"), "Unknown kind 'Ai.Nope'"),
        (SHOUT.replace('controllers: ["python:Shout"]', ""), "needs a class"),
        (SHOUT + "capability: Telo.Mount", "Ai.Model is a Telo.Provider"),
        (SHOUT + "resources: []", "Templated definitions are not supported"),
    ],
)
def test_a_mistake_in_or_against_a_definition(telo, text, words):
    with pytest.raises(TeloError, match=f"^1 mistake.*\n.*{words}"):
        telo.declare(text)


def test_a_reference_field_gets_a_live_instance_of_an_abstract_kind(telo, names):
    class Store:
        def __init__(self, config):
            self.look_up = config["rows"].get

    class Reader:
        def __init__(self, config):
            self.store = config["store"]

        async def invoke(self, inputs):
            return await self.store.look_up(inputs["key"])

    names.update(Store=Store, Reader=Reader)
    telo.declare("""
        kind: Telo.Abstract
        metadata: {name: AnyStore}
        capability: Telo.Provider
        ---
        kind: Telo.Definition
        metadata: {name: Store}
        extends: Self.AnyStore
        controllers: [python:Store]
        ---
        kind: Telo.Definition
        metadata: {name: Reader}
        capability: Telo.Invocable
        controllers: [python:Reader]
        schema: {properties: {store: {type: object, x-telo-ref: Self.AnyStore}}}
        ---
        kind: Self.Reader
        metadata: {name: R}
        store: {kind: Self.Store, rows: {a: 1}}
    """)
    assert telo["R"].invoke(key="a") == 1
    with pytest.raises(TeloError, match="takes AnyStore"):
        telo.declare("kind: Self.Reader\nmetadata: {name: Other}\nstore: !ref R")


def test_base_computes_the_parents_fields(telo):
    model = scripted(telo)
    telo.declare("""
        kind: Telo.Definition
        metadata: {name: Translator}
        extends: Ai.Text
        schema:
          required: [llm]
          properties: {llm: {x-telo-ref: Ai.Model}, into: {type: string, default: Dutch}}
        base: {model: !cel self.llm, system: !cel "self.name + ' writes ' + self.into"}
        ---
        kind: Self.Translator
        metadata: {name: Anna}
        llm: !ref M
    """)
    assert telo["Anna"].invoke(prompt="hi").text == "hi"
    assert model.requests[0]["messages"][0] == {"role": "system", "content": "Anna writes Dutch"}


def test_types_fill_defaults_and_check_inputs_rules_and_results(telo, names):
    names["span"] = lambda low, high: high - low
    telo.declare("""
        kind: Telo.JsonSchema
        metadata: {name: HasLow}
        schema: {properties: {low: {type: integer, default: 0}}}
        ---
        kind: Telo.JsonSchema
        metadata: {name: Range}
        extends: HasLow
        schema: {required: [high]}
        rules: [{condition: this.low <= this.high, code: ERR_BACKWARDS, message: Backwards.}]
        ---
        kind: Python.Function
        metadata: {name: Span}
        function: span
        inputType: Range
        outputType: {kind: Telo.JsonSchema, schema: {maximum: 10}}
    """)
    assert telo["Span"].invoke(high=3) == 3
    for inputs, code in [
        ({"low": "a", "high": 1}, "ERR_INPUT_INVALID"),
        ({"low": 2, "high": 1}, "ERR_BACKWARDS"),
        ({"high": 11}, "ERR_OUTPUT_INVALID"),
    ]:
        with pytest.raises(InvokeError) as caught:
            telo["Span"].invoke(**inputs)
        assert caught.value.code == code


def test_a_type_inherits_each_ancestor_once_with_its_own_references(telo, names):
    names["f"] = lambda n: n
    first = "{properties: {n: {$ref: '#/$defs/Small'}}, $defs: {Small: {maximum: 3}}}"
    types = [f"metadata: {{name: T0}}\nschema: {first}"] + [
        f"metadata: {{name: T{n + 1}}}\nextends: [T{n}, T{n}]\nschema: {{}}" for n in range(40)
    ]
    documents = [f"kind: Telo.JsonSchema\n{each}" for each in types]
    documents.append("kind: Python.Function\nmetadata: {name: F}\nfunction: f\ninputType: T40")
    telo.declare("\n---\n".join(documents))
    assert telo["F"].invoke(n=3) == 3
    with pytest.raises(InvokeError, match="greater than the maximum of 3"):
        telo["F"].invoke(n=4)


def test_a_schemas_remote_reference_is_not_fetched(telo, names, server):
    names["f"] = lambda: 1
    telo.declare(
        "kind: Python.Function\nmetadata: {name: F}\nfunction: f\n"
        f"inputType: {{$ref: '{server.url}'}}"
    )
    with pytest.raises(TeloError, match="points at nothing"):
        telo["F"].invoke()
    assert server.connections == []


def test_defaults_are_filled_in_behind_a_ref_and_in_all_of(telo):
    telo.declare("""
        kind: Run.Value
        metadata: {name: V}
        inputType:
          allOf: [{properties: {top: {default: 1}}}]
          properties: {part: {$ref: "#/definitions/Part"}}
          definitions:
            Part: {properties: {size: {default: 2}, part: {$ref: "#/definitions/Part"}}}
        value: !cel inputs
    """)
    assert telo["V"].invoke(part={"part": {}}) == {
        "top": 1,
        "part": {"size": 2, "part": {"size": 2}},
    }


def test_an_inline_resource_in_base_is_told_why_it_has_no_self(telo):
    with pytest.raises(TeloError, match=r"cannot read 'self'.*x-telo-ref"):
        telo.declare("""
            kind: Telo.Definition
            metadata: {name: Preset}
            extends: Ai.Text
            schema: {properties: {id: {type: string}}}
            base: {model: {kind: AiOpenai.OpenaiModel, model: !cel self.id}}
        """)
