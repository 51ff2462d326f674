import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from telo_jupyter import Telo
from telo_jupyter.notebook.editor.completion.manifest import complete_manifest
from tests.support.kernel import Kernel

DECLARED = """\
kind: Telo.Application
metadata: {name: App}
imports: {Llm: std/ai@0.5.0, Lib: ./lib.yaml}
variables: {tone: {env: TONE, type: string}}
secrets: {token: {env: TOKEN, type: string}}
---
kind: Telo.Definition
metadata: {name: Judge}
capability: Telo.Invocable
controllers: [python:Judge]
schema:
  properties:
    by: {x-telo-ref: Ai.Model}
    rule: {$ref: "#/$defs/rule"}
  $defs:
    rule: {properties: {level: {enum: [low, high]}}}
---
kind: Local.Model
metadata: {name: Smol}
---
kind: Ai.Text
metadata: {name: Writer}
model: !ref Smol
---
kind: Python.Tools
metadata: {name: Lookups}
functions: [population]
---
kind: Ai.Agent
metadata: {name: Analyst}
model: !ref Smol
---
kind: Sse.Encoder
metadata: {name: Events}
---
kind: Run.Sequence
metadata: {name: Flow}
steps: [{name: One, value: 1}]
"""
LIBRARY = """\
kind: Telo.Library
metadata: {name: Lib}
exports: {resources: [Shared]}
---
kind: Local.Model
metadata: {name: Shared}
---
kind: Local.Model
metadata: {name: Hidden}
"""
PYTHON = """
import pandas
def population(city): ...
def area(city): ...
class Judge: ...
reviews = pandas.DataFrame({"stars": [1], "review text": ["a"]})
"""
MODELS = ["Smol", "Lib.Shared"]
AGENT, FLOW = "kind: Ai.Agent\n", "kind: Run.Sequence\nsteps:\n"
ENTRY = ["prefix: ", "include: ", "exclude: ", "approve: ", "parallel: "]
NEW_KIND = (
    "kind: Telo.Definition\nmetadata: {name: Echo}\nextends: Ai.Model\ncontrollers: [python:E]\n"
    "schema: {properties: {loud: {type: boolean}}}\n---\n"
)


@pytest.fixture(scope="module")
def declared(module_kernel):
    (module_kernel.directory / "lib.yaml").write_text(LIBRARY)
    module_kernel.ok(PYTHON)
    module_kernel.ok(f"%%telo\n{DECLARED}")
    return module_kernel


def reply(kernel, text):
    """`‸` is the cursor."""
    code, cursor = text.replace("‸", ""), text.index("‸")
    return kernel.client.complete(code, cursor, reply=True, timeout=120)["content"]


def offered(kernel, text):
    return reply(kernel, text)["matches"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("‸", ["kind: ", "metadata: "]),
        ("kind: Ai.A‸", ["Ai.Agent", "Ai.AgentStream"]),
        ("kind: Ai.M‸", []),
        ("kind: openaim‸", ["AiOpenai.OpenaiModel"]),
        ("kind: 'Llm.TextS‸'", ["Llm.TextStream"]),
        ("kind: Self.‸", ["Self.Judge"]),
        (NEW_KIND + "kind: Self.‸", ["Self.Judge", "Self.Echo"]),
        (NEW_KIND + "kind: Self.Echo\nloud: ‸", ["true", "false"]),
        ("kind: Telo.Import\nmetadata: {name: R}\nsource: std/run\n---\nkind: R.V‸", ["R.Value"]),
        (
            "kind: Ai.Text\nmodel: x\n‸\nschema: {}",
            ["metadata: ", "system: ", "options: ", "context: ", "maxPassages: "],
        ),
        ("sy‸\nkind: Ai.Text", ["system: "]),
        ("kind: Ai.Text\nsy‸: Be brief.", ["system"]),
        ("kind: Ai.Text\nsystem: a\n---\nkind: Ai.Text\nsy‸", ["system: "]),
        ("kind: Ai.Text\r\nmetadata: {name: A\r\nsy‸\r\n", ["system: "]),
        ("kind: Ai.Text\nmetadata: {‸}", ["name: ", "description: "]),
        ("kind: Ai.Text\noptions: {te‸", ["temperature: "]),
        ("kind: Ai.Text\nschema:\n  properties:\n    a: {type: s‸}", ["string"]),
        (AGENT + "onMaxSteps: ‸ # why", ["throw", "return"]),
        (AGENT + "toolProviders:\n- provider: !ref Lookups\n  ‸", ENTRY),
        (AGENT + "toolProviders: [{provider: !ref Lookups, ‸}]", ENTRY),
        (AGENT + "toolProviders: [\n  {prefix: 'a, }'},  # it's {\n  {pre‸", ["prefix: "]),
        (AGENT + "toolProviders:\n  - prefix: a\n  - pre‸", ["prefix: "]),
        (AGENT + "toolProviders: [{provider: !ref ‸}]", ["Lookups"]),
        (AGENT + "model: !ref ‸", MODELS),
        (AGENT + "model: Sm‸", ["!ref Smol"]),
        ("kind: Local.Model\nmodel: smollm2-3‸", ["SmolLM2-360M-Instruct"]),
        (AGENT + "model: ‸", [f"!ref {name}" for name in MODELS]),
        (
            AGENT + "model: !ref L‸\n---\nkind: Local.Model\nmetadata:\n  name: Late",
            ["Lib.Shared", "Late"],
        ),
        (AGENT + "model:\n  kind: Lo‸", ["Local.Model"]),
        (AGENT + "model:\n  kind: Python‸", []),
        (AGENT + "model: {kind: Local.Model, con‸}", ["contextSize: "]),
        (AGENT + "system: !i‸", ["!include-text ", "!include-bytes "]),
        (AGENT + "system: !include-text li‸", ["lib.yaml"]),
        (AGENT + "system: |\n  model: ‸", []),
        (AGENT + "system: |\n  kind: it's\nmaxS‸", ["maxSteps: "]),
        (AGENT + "# mo‸", []),
        (AGENT + "system: pri‸", []),
        (AGENT + "system: |\n  Be ${{ variables.‸ }}", ["tone"]),
        (AGENT + "system: !cel secrets.‸", ["token"]),
        ('kind: Telo.Application\nsecrets: {k: {}}\n---\nx: "${{ secrets.‸', ["token", "k"]),
        ("kind: Telo.Application\nsecrets:\n  key: {e‸}", ["env: "]),
        ("kind: Telo.Application\ntargets: [!ref F‸]", ["Flow"]),
        (FLOW + "  - name: A\n    if: true\n    ‸", ["then: ", "elseif: ", "else: "]),
        (FLOW + "  - try:\n    - invoke: !ref W‸", ["Writer"]),
        (FLOW + "  - invoke: !ref Assert.e‸", ["Assert.equals"]),
        (FLOW + "  - cases:\n      a:\n        - retry: {jitter: ‸}", ["full", "none"]),
        (FLOW + '  - {name: A, value: 1}\n  - value: "${{ steps.‸', ["A"]),
        ("kind: Python.Tools\nfunctions: [‸]", ["population", "area"]),
        ("kind: Python.Tools\nfunctions:\n  - area\n  - ‸", ["population"]),
        ("kind: Python.Function\nfunction: a‸", ["area"]),
        ("kind: Self.Judge\nby: !ref ‸", MODELS),
        ("kind: Self.Judge\nrule:\n  level: ‸", ["low", "high"]),
        ("kind: Telo.Definition\nextends: Ai.M‸", ["Ai.Model"]),
        ("kind: Telo.Definition\ncontrollers: [python:‸]", ["python:Judge"]),
        ("kind: Telo.Definition\nextends: Ai.Text\nbase:\n  sy‸", ["system: "]),
    ],
)
def test_in_a_manifest(declared, text, expected):
    assert offered(declared, f"%%telo\n{text}") == expected


PROMPT = 'kind: Ai.Prompt\ntemplate: "Into ${{ inputs.language }}: ${{ inputs.text }}"\n'


def test_the_inputs_of_a_prompt(declared):
    declared.ok(f"%%telo\n{PROMPT}metadata: {{name: Translate}}\nmodel: !ref Smol")
    expected = {
        "%ai_text Translate -i ‸": ["language=", "text="],
        "%ai_map Translate reviews -i language='a b' -i ‸": ["text="],
        "%ai_map Translate reviews -i text=${{ row.s‸": ["stars"],
        "%ai_text Translate -i‸": ["-i"],
        "%ai_text Writer -i‸": [],
        "%ai_agent Tr‸": ["Translate"],
        f"%%telo\n{PROMPT}examples: [{{inputs: {{text: a, ‸}}}}]": ["language: "],
        f"%%telo\n{PROMPT}system: ${{{{ inputs.l‸ }}}}": ["language"],
        f"%%telo\n{PROMPT}system: ${{{{ in‸ }}}}": ["inputs"],
        f"%%telo\n{PROMPT}model: !ref ‸": ["Smol", "Writer", "Analyst", "Lib.Shared"],
    }
    found = {text: offered(declared, text) for text in expected}
    declared.ok("%telo remove Translate")
    assert found == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("%ai_text ‸", ["Smol", "Writer", "Lib.Shared"]),
        ("if True:\n    r = %ai_stream --raw W‸", ["Writer"]),
        ("answers['a b'][0] = %ai_text W‸", ["Writer"]),
        ("%%ai_agent ‸\nWhy?", ["Analyst"]),
        ("%%ai_map Sm‸", ["Smol"]),
        ("%ai_map Fl‸", ["Flow"]),
        ("%ai_eval Writer,Fl‸", ["Flow"]),
        ("%ai_eval Writer,Flow reviews --expected s‸", ["stars"]),
        ("%ai_eval Writer reviews --models Other,S‸", ["Smol"]),
        ("%%ai_map Writer revi‸", ["reviews"]),
        ("%%ai_map Writer reviews --raw --r‸", ["--resume"]),
        ("%ai_text Writer --system 'Be brief' --s‸", ["--schema"]),
        ("%ai_text Writer --e‸", []),
        ("%ai_stream Writer --encode ‸", ["Events"]),
        ("%ai_stream Writer --encode=E‸", ["Events"]),
        ("%ai_agent Analyst --approve ‸", ["all"]),
        ("%ai_text Writer -o te‸", ["temperature="]),
        ("%ai_text Writer --schema Jud‸", ["Judge"]),
        ("%ai_text Writer What does --‸", []),
        ("%%ai_text Writer\nPlease pri‸", []),
        ("%ai_text Writer It's ${{ popul‸ }}", ["population"]),
        ("%%ai_text Writer\nIt's ${{ 1 }} (or ${{ len(revi‸", ["reviews"]),
        ("%%ai_map Writer reviews\n${{ row.‸", ["stars"]),
        ("%%ai_map Writer reviews\n${{ row['r‸", ["review text"]),
        ("%telo re‸", ["remove", "record"]),
        ("%telo show Ai.Mo‸", ["Ai.Model"]),
        ("%telo show Wr‸", ["Writer"]),
        ("%telo remove J‸", ["Judge"]),
        ("%telo run F‸", ["Flow"]),
        ("%telo load l‸", ["lib.yaml"]),
        ("%telo export a.yaml --‸", ["--force"]),
        ("%telo record a.json --mode re‸", ["replay", "refresh"]),
    ],
)
def test_on_a_magic(declared, text, expected):
    assert offered(declared, text) == expected


@pytest.mark.parametrize(
    ("text", "completed"),
    [
        ("%%telo\nkind: Ai.Text\nmodel: !r‸", "%%telo\nkind: Ai.Text\nmodel: !ref Smol"),
        ("%ai_text Writer It's ${{ reviews.shap‸ }}", "%ai_text Writer It's ${{ reviews.shape }}"),
    ],
)
def test_a_choice_replaces_what_was_typed(declared, text, completed):
    found, code = reply(declared, text), text.replace("‸", "")
    start, end = code[: found["cursor_start"]], code[found["cursor_end"] :]
    assert start + found["matches"][0] + end == completed


def test_other_code_completes_as_it_does_without_the_extension(declared):
    texts = ["popul‸", "%ai_t‸", "%%tel‸", "%ai_text Writer hi\nreviews.sh‸", "%%time\npopul‸"]
    loaded = [offered(declared, text) for text in texts[:1] + texts[3:]]
    assert "%ai_text" in offered(declared, texts[1])
    assert "%%telo" in offered(declared, texts[2])
    declared.ok("%unload_ext telo_jupyter")
    try:
        assert [offered(declared, text) for text in texts[:1] + texts[3:]] == loaded
        assert all(loaded)
        assert "Ai.Agent" not in offered(declared, "%%telo\nkind: Ai.A‸")
    finally:
        declared.ok("%load_ext telo_jupyter")


def test_completing_declares_nothing_and_starts_nothing(tmp_path):
    with Kernel(tmp_path) as kernel:
        kernel.ok("%load_ext telo_jupyter\nimport sys, threading, telo_jupyter")
        offered(kernel, "pri‸")
        assert kernel.value("'pydantic' in sys.modules") is False
        kernel.ok("%%telo\nkind: Telo.Application\nmetadata: {name: A}\nimports: {L: std/ai}")
        threads = kernel.value("threading.active_count()")
        header = "kind: Telo.Application\nmetadata: {name: A}\nimports: {R: std/run}\n---\n"
        assert "Self.Echo" in offered(kernel, f"%%telo\n{header}{NEW_KIND}kind: ‸")
        unit = "telo_jupyter.current().runtime.program.unit"
        assert kernel.value(f"[*{unit}.section('imports'), *{unit}.definitions]") == ["L"]
        assert kernel.value("threading.active_count()") == threads
        sdks = "{'openai', 'anthropic', 'mcp', 'xllamacpp'}"
        assert kernel.value(f"sorted({sdks} & sys.modules.keys())") == []


_TOKENS = re.findall(r"\w+|\s+|.", DECLARED.replace(", Lib: ./lib.yaml", "") + "---\n" + NEW_KIND)
_EDITS = st.tuples(st.integers(0, len(_TOKENS) - 1), st.sampled_from(["", *"[]{}:-'\"#!|,\n\t "]))


@settings(max_examples=150)
@given(st.lists(_EDITS, max_size=8), st.integers(0, len(_TOKENS)))
def test_no_damage_to_a_cell_raises(edits, cursor):
    tokens = list(_TOKENS)
    for index, text in edits:
        tokens[index] = text
    before, after = "".join(tokens[:cursor]), "".join(tokens[cursor:])
    suggestions = complete_manifest(Telo({}).runtime.program.scope, {}, before, after)
    assert before.endswith(suggestions.typed)
