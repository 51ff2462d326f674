import pickle
from collections import namedtuple
from typing import Literal

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pydantic import BaseModel

from telo_jupyter.errors import TeloError
from tests.support.scripted import calls, scripted

SENTIMENT = """
system: Judge it.
template: "Review: ${{ inputs.review }}"
schema: {enum: [positive, negative]}
examples:
  - {inputs: {review: A joy.}, output: positive}
"""
TRANSLATE = 'template: "Into ${{ inputs.language }}: ${{ inputs.text }}"'


@pytest.fixture
def model(telo):
    return scripted(telo)


@pytest.fixture
def prompt(telo, model):
    def declare(fields, over="M"):
        telo.declare(f"kind: Ai.Prompt\nmetadata: {{name: P}}\nmodel: !ref {over}\n{fields}")
        return telo["P"]

    return declare


def turns(request):
    return [(message["role"], message["content"]) for message in request["messages"]]


def test_examples_are_earlier_turns_and_the_answer_is_typed(prompt, model):
    model.replies.append('"negative"')
    result = prompt(SENTIMENT).invoke(review="Dull.")
    assert (result.name, result.value) == ("P", "negative")
    assert turns(model.requests[0]) == [
        ("system", "Judge it."),
        ("user", "Review: A joy."),
        ("assistant", '"positive"'),
        ("user", "Review: Dull."),
    ]


def test_a_stream_and_a_preview_ask_the_same(prompt, model):
    handle = prompt(TRANSLATE)
    request = handle.preview(language="Dutch", text="Hi")
    assert not model.built
    parts = list(handle.stream(language="Dutch", text="Hi"))
    assert "".join(part.get("delta", "") for part in parts) == "Into Dutch: Hi"
    assert request["messages"] == model.requests[0]["messages"]


def test_a_text_is_inserted_once(prompt):
    text = "${{ inputs.language }} {text} ${{ secrets.key }} \\1"
    assert prompt(TRANSLATE).invoke(language="x", text=text).text == f"Into x: {text}"


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"language": "x", "txt": "y"}, "P .* has no input 'txt'. Did you mean 'text'"),
        ({"language": "x", "text": "y", "zzz": 1}, "Its inputs are language, text"),
        ({"language": "x"}, "needs the input 'text'"),
        ({"language": "x", "text": None}, "needs the input 'text'"),
        ({"prompt": "Hi"}, "has the inputs language, text. In a magic, write -i language="),
        ({"prompt": "Hi", "language": "x", "text": "y"}, "no input left"),
        ({"inputs": {"language": "x"}, "text": "y"}, "Put 'text' in 'inputs'"),
    ],
)
def test_wrong_inputs_are_refused_before_any_call(prompt, model, inputs, message):
    with pytest.raises(TeloError, match=message):
        prompt(TRANSLATE).invoke(**inputs)
    assert not model.requests


def test_a_prompt_fills_the_one_input_that_is_left(prompt):
    assert prompt(TRANSLATE).invoke(language="Dutch", prompt="Hi").text == "Into Dutch: Hi"


def test_values_are_written_as_in_a_magic(prompt, model, tmp_path):
    ask = prompt('template: "<${{ inputs.x }}>"').invoke
    (tmp_path / "note.txt").write_text("From a file")
    assert ask(x=["a, b", "c"]).text == '<["a, b","c"]>'
    assert ask(x=np.int64(3)).text == "<3>"
    assert ask(x=np.datetime64("2020-01-01", "ns")).text.startswith("<2020-01-01T")
    assert ask(x=namedtuple("Place", "city")("Faro")).text == '<{"city":"Faro"}>'
    assert ask(x=tmp_path / "note.txt").text == "<From a file>"
    assert "Porto" in ask(x=pd.DataFrame({"city": ["Porto"]})).text
    model.replies.append("Red.")
    ask(x=Image.new("RGB", (2, 2), "red"))
    assert [part["type"] for part in turns(model.requests[-1])[0][1]] == ["text", "image", "text"]


def test_expressions_compute_and_read_variables(telo, prompt, monkeypatch):
    telo.declare(
        "kind: Telo.Application\nmetadata: {name: A}\nvariables: {step: {env: STEP, type: integer}}"
    )
    handle = prompt('template: "${{ inputs.n + variables.step }} by ${{ variables.step }}"')
    for step, expected in [("1", "3 by 1"), ("5", "7 by 5")]:
        monkeypatch.setenv("STEP", step)
        assert handle.invoke(n=np.int64(2)).text == expected
    with pytest.raises(TeloError, match=r"inputs.n \+ variables.step }} of P .* failed"):
        handle.invoke(n="two")


def test_an_input_that_is_tested_for_may_be_left_out(prompt):
    handle = prompt("""template: "${{ inputs.a }}${{ has(inputs.b) ? '+' + inputs.b : '' }}" """)
    assert [handle.invoke(a="x").text, handle.invoke(a="x", b="y").text] == ["x", "x+y"]


def test_the_system_text_may_read_inputs(prompt, model):
    handle = prompt("""
system: "Speak ${{ inputs.language }}."
template: "${{ inputs.text }}"
examples: [{inputs: {text: One}, output: 1}]
""")
    handle.invoke(after=handle.invoke(language="Dutch", text="Hi"), prompt="More")
    assert turns(model.requests[1])[:3] == [
        ("system", "Speak Dutch."),
        ("user", "One"),
        ("assistant", "1"),
    ]


def test_a_follow_up_is_sent_as_typed_or_through_the_template(prompt, model):
    model.replies += ['"negative"'] * 3
    handle = prompt(SENTIMENT)
    first = handle.invoke(review="Dull.")
    handle.invoke(after=first, prompt="Are you sure?")
    handle.invoke(after=first, review="Long.")
    history = turns({"messages": first.messages})
    assert turns(model.requests[1]) == [*history, ("user", "Are you sure?")]
    assert turns(model.requests[2]) == [*history, ("user", "Review: Long.")]


@pytest.mark.parametrize("name", ["prompt", "system", "options", "schema", "after", "messages"])
def test_an_input_may_have_the_name_of_a_keyword(prompt, model, name):
    handle = prompt(f'template: "<${{{{ inputs.{name} }}}}>"')
    assert handle.invoke(**{name: "x"}).text == "<x>"
    assert handle.invoke(inputs={name: "y"}, options={"seed": 1}, system="S").text == "<y>"
    assert model.requests[0]["options"] == {}
    assert model.requests[1]["options"] == {"seed": 1}


def test_it_lies_over_a_text_kind(telo, prompt, model):
    telo.declare("""
        kind: Ai.Text
        metadata: {name: Base}
        model: !ref M
        system: Be brief.
        options: {seed: 1, temperature: 1}
        schema: {type: integer}
    """)
    model.replies.append("4")
    handle = prompt('template: "${{ inputs.q }}"\noptions: {temperature: 0}', over="Base")
    assert handle.invoke(q="2+2").value == 4
    assert model.requests[0]["options"] == {"seed": 1, "temperature": 0}
    assert turns(model.requests[0])[0] == ("system", "Be brief.")


def test_it_runs_an_agent_and_is_a_tool_of_one(telo, prompt, model):
    prompt(TRANSLATE)
    telo.declare("""
        kind: Ai.Prompt
        metadata: {name: Task}
        template: "Do ${{ inputs.job }}"
        model:
          kind: Ai.Agent
          model: !ref M
          toolProviders: [{provider: {kind: Ai.Tools, tools: [{tool: !ref P}]}}]
    """)
    model.replies += [calls(("P", {"language": "Dutch", "text": "Hi"})), "Hoi", "Done."]
    result = telo["Task"].invoke(job="it")
    assert (result.text, result.steps[0].calls[0].nested[0].text) == ("Done.", "Hoi")
    assert turns(model.requests[1]) == [("user", "Into Dutch: Hi")]
    assert model.requests[0]["tools"][0]["parameters"] == {
        "type": "object",
        "properties": {"language": {"type": "string"}, "text": {"type": "string"}},
        "required": ["language", "text"],
        "additionalProperties": False,
    }


def test_it_is_a_step_of_a_sequence(telo, prompt, model):
    prompt(SENTIMENT)
    telo.declare("""
        kind: Run.Sequence
        metadata: {name: Job}
        steps:
          - {name: judge, invoke: !ref P, inputs: {review: "${{ inputs.text }}"}}
        outputs: {label: "${{ steps.judge.result.value }}"}
    """)
    model.replies.append('"positive"')
    assert telo["Job"].invoke(text="${{ 1 }}") == {"label": "positive"}
    assert turns(model.requests[0])[-1] == ("user", "Review: ${{ 1 }}")


def test_a_defined_kind_may_extend_it(telo, model):
    telo.declare("""
        kind: Telo.Definition
        metadata: {name: Translator}
        extends: Ai.Prompt
        schema: {type: object, properties: {language: {type: string}}}
        base: {model: !ref M, template: "${{ self.language + ': ' + inputs.text }}"}
        ---
        kind: Self.Translator
        metadata: {name: Dutch}
        language: Dutch
    """)
    assert telo["Dutch"].invoke(text="Hi").text == "Dutch: Hi"


def test_it_can_be_pickled(telo, server):
    telo.declare(f"""
        kind: Ai.Prompt
        metadata: {{name: P}}
        model: {{kind: AiOpenai.OpenaiModel, model: m, baseUrl: "{server.url}"}}
        template: "<${{{{ inputs.x }}}}>"
    """)
    assert pickle.loads(pickle.dumps(telo["P"])).invoke(x="a").text == "<a>"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (SENTIMENT.replace("output: positive", "output: Positive"), "'Positive' is not one of"),
        (SENTIMENT.replace("{review: A", "{reviews: A"), "no input 'reviews'. Did you mean"),
        (SENTIMENT.replace("{review: A joy.}", "{}"), "lacks the input 'review'"),
        (SENTIMENT.replace(", output: positive", ""), "needs the field 'output'"),
        ('template: "Review: {review}"', r"write \$\{\{ inputs.review }}"),
        ('template: "Review: {{ review }}"', r"write \$\{\{ inputs.review }}"),
        ('template: "${{ review }}"', "Unknown name 'review'"),
        ('template: "${{ inputs }}"', "Name each input"),
        ('template: "${{ inputs.inputs }}"', "cannot be named 'inputs'"),
        ('template: "${{ inputs.a + }}"', "ends too early"),
        ("template: {review}", "template must be a text"),
        ('template: ""', "template is empty"),
        ("system: Hi", "needs the field 'template'"),
    ],
)
def test_mistakes_are_reported_when_it_is_declared(prompt, fields, message):
    with pytest.raises(TeloError, match=message):
        prompt(fields)


def test_its_model_is_no_other_prompt(telo, prompt):
    prompt(TRANSLATE)
    with pytest.raises(TeloError, match=r"takes Ai.Model or Ai.Text or .* These fit: M"):
        telo.declare("kind: Ai.Prompt\nmetadata: {name: Q}\nmodel: !ref P\ntemplate: Hi")


def test_examples_are_checked_against_a_python_type_before_any_call(prompt, model, names):
    class Verdict(BaseModel):
        label: Literal["good", "bad"]

    names["Verdict"] = Verdict
    fields = "template: ${{ inputs.x }}\nschema: python:Verdict\nexamples: "
    with pytest.raises(TeloError, match=r"examples\[0\] of P .* does not fit the schema: label"):
        prompt(fields + "[{inputs: {x: a}, output: {label: fine}}]").invoke(x="b")
    assert not model.requests
    model.replies.append('{"label": "bad"}')
    result = prompt(fields + "[{inputs: {x: a}, output: {label: good}}]").invoke(x="b")
    assert result.value == Verdict(label="bad")


def test_a_gap_that_a_sequence_passes_on_fails_its_row_alone(telo, server):
    telo.declare(
        f"kind: Ai.Prompt\nmetadata: {{name: P}}\ntemplate: ${{{{ inputs.text }}}}\n"
        f"model: {{kind: AiOpenai.OpenaiModel, model: m, baseUrl: '{server.url}'}}\n---\n"
        "kind: Run.Sequence\nmetadata: {name: Steps}\n"
        "steps: [{name: ask, invoke: !ref P, inputs: {text: '${{ inputs.text }}'}}]"
    )
    rows = [{"id": n, "text": None if n < 10 else "Hello"} for n in range(11)]
    with pytest.warns(UserWarning, match=r"\(10 ERR_MISSING_VALUE\)"):
        telo["Steps"].map(rows, concurrency=1)
    assert len(server.requests) == 1
