import re

import pytest

from telo_jupyter import TeloError
from tests.support.scripted import scripted

SEED = """
kind: Telo.Application
metadata: { name: my-app, version: 1.0.0 }
imports:
  Ai: pkg:npm/@telorun/ai@^1.0.0
  AiOpenai: pkg:npm/@telorun/ai-openai@^1.0.0
secrets:
  openaiApiKey: { env: OPENAI_API_KEY, type: string }
---
kind: AiOpenai.OpenaiModel
metadata: { name: Gpt4o }
model: gpt-4o-mini
apiKey: "${{ secrets.openaiApiKey }}"
---
kind: Ai.Text
metadata: { name: Summarizer }
model: !ref Gpt4o
system: "Summarize concisely."
"""
AGENT = "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\n"
TEXT = "kind: Ai.Text\nmetadata: {name: T}\n"
HEADER = "kind: Telo.Application\nmetadata: {name: app}\n"


def mistakes(telo, text):
    with pytest.raises(TeloError) as caught:
        telo.declare(text)
    assert caught.value.code == "ERR_MANIFEST_VALIDATION_FAILED"
    return caught.value


def test_declaring_needs_no_key_and_starts_nothing(telo):
    assert [each.name for each in telo.declare(SEED)] == ["my-app", "Gpt4o", "Summarizer"]
    assert not any(instance.is_running for instance in telo.runtime.instances())
    assert telo["Summarizer"].preview(prompt="Hi") == {
        "model": "gpt-4o-mini",
        "messages": [
            {"role": "system", "content": "Summarize concisely."},
            {"role": "user", "content": "Hi"},
        ],
        "options": {},
    }


@pytest.mark.parametrize(
    "source",
    [
        "pkg:npm/@telorun/ai@^1.0.0",
        "std/ai@v0.5.0",
        "oci://ghcr.io/telorun/ai@0.16.3#sha256-abc_-",
        "{source: std/ai@latest}",
    ],
)
def test_every_spelling_of_an_import_names_the_same_module(telo, source):
    scripted(telo)
    telo.declare(f"{HEADER}imports:\n  Brain: {source}")
    telo.declare("kind: Brain.Text\nmetadata: {name: T}\nmodel: !ref M")
    assert telo["T"].invoke(prompt="hello").text == "hello"


def test_an_import_may_be_a_document(telo):
    scripted(telo)
    telo.declare("kind: Telo.Import\nmetadata: {name: Brain}\nsource: std/ai@0.5.0")
    telo.declare("kind: Brain.Text\nmetadata: {name: T}\nmodel: !ref M")
    assert "T" in telo


def test_all_mistakes_of_a_cell_come_together_with_line_and_caret(telo):
    error = mistakes(
        telo,
        "kind: Ai.Txt\nmetadata: {name: A}\n---\n"
        "kind: Ai.Text\nmetadata: {name: B}\nmodel: !ref Nobody\nsytem: Hi\n",
    )
    assert str(error) == (
        "3 mistakes in the manifest\n"
        "line 1: Unknown kind 'Ai.Txt'. Did you mean 'Ai.Text'?\n"
        "    kind: Ai.Txt\n"
        "          ^\n"
        "line 6: No resource is named 'Nobody'. Declare it first.\n"
        "    model: !ref Nobody\n"
        "           ^\n"
        "line 7: Ai.Text has no field 'sytem'. Did you mean 'system'?\n"
        "    sytem: Hi\n"
        "    ^"
    )


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (TEXT, "SCHEMA_VIOLATION", "Ai.Text needs the field 'model'"),
        (TEXT + "modle: !ref M", "SCHEMA_VIOLATION", "Did you mean 'model'"),
        (TEXT + "model: M", "INVALID_REFERENCE_FORM", "Write: !ref M"),
        (TEXT + "model: {kind: X.Y, name: M}", "INVALID_REFERENCE_FORM", "'!ref M'"),
        (TEXT + "model: !cel variables", "INVALID_REFERENCE_FORM", "cannot stand for"),
        (TEXT + "model: !ref T", "REFERENCE_KIND_MISMATCH", "These fit: M"),
        (TEXT + "model: !ref m", "UNRESOLVED_REFERENCE", "Did you mean 'M'"),
        (TEXT + "model: !ref M\nsystem: 5", "SCHEMA_VIOLATION", "Put it in quotes"),
        (TEXT + "model: !ref M\nsystem: !ref M", "SCHEMA_VIOLATION", "not a reference"),
        (AGENT + "tools: [!ref T]", "SCHEMA_VIOLATION", "Write toolProviders: [{provider:"),
        (AGENT + "toolProviders: [!ref T]", "SCHEMA_VIOLATION", "Write {provider: !ref T}"),
        ("kind: Docs.Index\nmetadata: {name: I}\nsources: a", "SCHEMA_VIOLATION", "brackets"),
        (
            "kind: Ai.Prompt\nmetadata: {name: P}\nmodel: !ref M\ntemplate: ${{ row.review }}",
            "CEL_UNKNOWN_FIELD",
            "Write inputs.review",
        ),
        (TEXT + "model: !ref M\noptions: {a: !ref M}", "INVALID_REFERENCE_FORM", "options.a"),
        (TEXT + "model: !ref M\ntemperature: 1", "SCHEMA_VIOLATION", "under 'options'"),
        (TEXT + "model: !ref M\nsystem: ${{ df }}", "CEL_UNKNOWN_FIELD", "Python variables"),
        (TEXT + "model: !ref M\nsystem: ${{ secrets.k }}", "CEL_UNKNOWN_FIELD", "Declare it"),
        (TEXT + "model: !ref M\nsystem: ${{ 1 + }}", "CEL_SYNTAX_ERROR", ""),
        (TEXT + "model: !ref M\nschema: {city: string}", "SCHEMA_VIOLATION", 'has a "type"'),
        (TEXT + "model: {kind: Local.Model, thread: 2}", "SCHEMA_VIOLATION", "'threads'"),
        (f"{TEXT}model: !ref M\n---\n{TEXT}", "DUPLICATE_RESOURCE_NAME", "declared twice"),
        ("kind: Ai.Text\nname: T", "MISSING_KIND_OR_NAME", "metadata: {name"),
        ("Kind: Ai.Text", "MISSING_KIND_OR_NAME", "Did you mean 'kind'"),
        ("kind: Ai.Text\nmetadata: {name: my-bot}", "INVALID_NAME", "letters, digits"),
        ("kind: Ai.Text\nmetadata: {name: while}", "INVALID_NAME", "reserved"),
        ("kind: Text\nmetadata: {name: T}", "UNDEFINED_KIND", "'Ai.Text'"),
        ("kind: AI.Text\nmetadata: {name: T}", "UNDEFINED_KIND", "Did you mean 'Ai'"),
        ("kind: Ai.OpenaiModel\nmetadata: {name: T}", "UNDEFINED_KIND", "AiOpenai.OpenaiModel"),
        ("kind: Ai.Model\nmetadata: {name: T}", "UNDEFINED_KIND", "such as Local.Model"),
        ("kind: Sse.Decoder\nmetadata: {name: T}", "UNSUPPORTED_FEATURE", "not supported"),
        ("kind: Telo.Library\nmetadata: {name: L}", "SCHEMA_VIOLATION", "saved in a file"),
        (HEADER + "ports: {http: {env: PORT}}", "UNSUPPORTED_FEATURE", "web framework"),
        (HEADER + "secret: {}", "SCHEMA_VIOLATION", "Did you mean 'secrets'"),
        (HEADER + "imports: {Js: std/javascript@1}", "IMPORT_FAILED", "Python.Function"),
        (HEADER + "imports: {A: 'https://example.com/a.yaml'}", "IMPORT_FAILED", "Remote"),
        (HEADER + "imports: {A: acme/ai@1.0.0}", "IMPORT_FAILED", "telo-jupyter/ai"),
        (HEADER + "imports: {ai: std/ai@1}", "INVALID_TYPE_NAME", "capital"),
        (HEADER + "variables: {n: 5}", "SCHEMA_VIOLATION", "{env: MY_VARIABLE"),
        (HEADER + "variables: {n: {env: N, type: int}}", "SCHEMA_VIOLATION", "'integer'"),
        (
            HEADER + "variables: {n: {env: N, type: string, defualt: a}}",
            "SCHEMA_VIOLATION",
            "'default'",
        ),
        (
            HEADER + "variables: {n: {env: N, type: integer, default: a}}",
            "SCHEMA_VIOLATION",
            "default",
        ),
        (
            "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\nonMaxSteps: retrun",
            "SCHEMA_VIOLATION",
            "Did you mean 'return'",
        ),
    ],
)
def test_a_mistake_names_its_cause(telo, text, code, words):
    scripted(telo)
    found = mistakes(telo, text).data["diagnostics"]
    assert [each["code"] for each in found if each["code"] != "REFERENCE_CYCLE"] == [code]
    assert any(words in each["message"] for each in found), found


def test_a_circle_of_references_is_spelt_out(telo):
    scripted(telo)
    error = mistakes(
        telo,
        "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\ntoolProviders: [{provider: !ref B}]\n"
        "---\nkind: Ai.Tools\nmetadata: {name: B}\ntools: [{tool: !ref A}]",
    )
    assert re.search("A → B → A|B → A → B", str(error))


def test_a_cell_with_a_mistake_changes_nothing(telo):
    model = scripted(telo)
    telo.declare(TEXT + "model: !ref M\nsystem: Old")
    mistakes(telo, TEXT + "model: !ref M\nsystem: New\n---\nkind: Ai.Text\nmetadata: {name: U}")
    telo["T"].invoke(prompt="x")
    assert model.requests[0]["messages"][0]["content"] == "Old"
    assert "U" not in telo


def test_a_handle_follows_a_redeclaration_and_the_model_keeps_running(telo):
    model = scripted(telo)
    telo.declare(TEXT + "model: !ref M\nsystem: Old")
    handle = telo["T"]
    handle.invoke(prompt="x")
    declared = telo.declare(
        f"# moved\nmetadata: {{name: M}}\nkind: Self.ScriptedM\n---\n"
        f"{TEXT}model: !ref M\nsystem: New"
    )
    handle.invoke(prompt="x")
    assert [each.change for each in declared] == ["unchanged", "replaced"]
    assert model.requests[1]["messages"][0]["content"] == "New"
    assert (model.built, model.closed) == (1, 0)


def test_referrers_follow_a_replaced_model_which_is_closed(telo):
    old, _ = scripted(telo, "old"), scripted(telo, "new", name="N")
    telo.declare(TEXT + "model: !ref M")
    assert telo["T"].invoke(prompt="x").text == "old"
    telo.declare("kind: Self.ScriptedN\nmetadata: {name: M}")
    assert old.closed == 1
    assert telo["T"].invoke(prompt="x").text == "new"


def test_a_replacement_must_still_fit_its_referrers(telo):
    scripted(telo)
    telo.declare(TEXT + "model: !ref M")
    error = mistakes(telo, "kind: Python.Tools\nmetadata: {name: M}\nfunctions: []")
    assert "takes Ai.Model" in str(error)


def test_an_inline_model_survives_an_edit_of_its_owner(telo):
    model = scripted(telo)
    for system in ("One", "Two"):
        telo.declare(TEXT + f"model: {{kind: Self.ScriptedM}}\nsystem: {system}")
        telo["T"].invoke(prompt="x")
    assert (model.built, model.closed) == (1, 0)
    telo.remove("T")
    assert model.closed == 1


def test_what_is_in_use_cannot_be_removed(telo):
    scripted(telo)
    telo.declare(TEXT + "model: !ref M")
    with pytest.raises(TeloError, match=r"'M' is in use\. First remove or change: T\."):
        telo.remove("M")
    with pytest.raises(TeloError, match="'ScriptedM' is in use"):
        telo.remove("ScriptedM")
    for name in ("T", "M", "ScriptedM"):
        telo.remove(name)
    assert list(telo) == []


def test_a_second_application_merges_entry_by_entry(telo):
    model = scripted(telo)
    telo.declare(
        HEADER + "variables:\n  a: {env: A_UNSET, type: string, default: one}\n"
        "  b: {env: B_UNSET, type: integer, default: 21}\n"
        f"---\n{TEXT}model: !ref M\nsystem: ${{{{ variables.a }}}} ${{{{ variables.b * 2 }}}}"
    )
    telo["T"].invoke(prompt="x")
    telo.declare(HEADER + "variables:\n  a: {env: A_UNSET, type: string, default: two}")
    telo["T"].invoke(prompt="x")
    assert [r["messages"][0]["content"] for r in model.requests] == ["one 42", "two 42"]
    assert model.built == 1


def test_expressions_read_snapshots_and_the_module(telo):
    model = scripted(telo)
    telo.declare(SEED.replace('"${{ secrets.openaiApiKey }}"', "not-needed"))
    telo.declare(
        TEXT + "model: !ref M\nsystem: ${{ resources.Gpt4o.model }} in ${{ module.name }}, "
        "${{ {'a':1} }} ${{ 'apiKey' in resources.Gpt4o }}\noptions: {n: !cel '1 + 1'}"
    )
    telo["T"].invoke(prompt="x")
    assert model.requests[0]["messages"][0]["content"] == 'gpt-4o-mini in my-app, {"a":1} false'
    assert model.requests[0]["options"] == {"n": 2}


def test_an_expression_of_the_wrong_type_fails_at_its_line_on_first_use(telo):
    scripted(telo)
    telo.declare(TEXT + "model: !ref M\nsystem: !cel '[1]'")
    with pytest.raises(TeloError, match="line 4: system must be a text"):
        telo["T"].invoke(prompt="x")


def test_a_file_with_a_bom_and_crlf_loads_like_a_clean_one(telo, tmp_path):
    model = scripted(telo)
    text = TEXT + "model: !ref M\nsystem: |\n  Olá\n  again\n"
    (tmp_path / "telo.yaml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    telo.load(tmp_path)
    telo["T"].invoke(prompt="x")
    assert model.requests[0]["messages"][0]["content"] == "Olá\nagain\n"


def test_an_unknown_name_suggests_the_nearest(telo):
    telo.declare(SEED)
    with pytest.raises(TeloError, match="Did you mean 'Summarizer'"):
        telo["Summariser"]
