import json
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from telo_jupyter import Telo, TeloError
from telo_jupyter.api.export.manifest import manifest_text

KEY = "sk-test-0123456789abcdefghij"


@pytest.fixture
def export(telo, tmp_path):
    def write(path="app.yaml"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        notes = telo.export(path, overwrite=True)
        assert not [note for note in notes if "does not load" in note]
        return (tmp_path / path).read_text(), notes

    return write


def loaded(path="app.yaml"):
    other = Telo({})
    other.load(path)
    return other


def fields(telo):
    return {name: repr(telo.runtime.document(name).fields) for name in telo}


def test_cells_become_one_manifest_with_their_comments(telo, export):
    settings_cell = """
        # Settings.
        kind: Telo.Application
        metadata: {name: First}
        variables:
          # How it speaks.
          tone: {env: TONE, type: string, default: dry}  # or warm
    """
    telo.declare(settings_cell.replace("How it speaks", "An earlier wording"))
    telo.declare(settings_cell)
    telo.declare(
        "kind: Ai.Text  # an earlier one\nmetadata: {name: Bot}\nmodel: {kind: Local.Model}"
    )
    telo.declare("""
        # The bot.
        kind: Ai.Text
        metadata: {name: Bot}
        model: {kind: Local.Model}
        system: |  # kept
          # Not a comment
          Be ${{ variables.tone }}.
        ---
        kind: Telo.Application
        metadata: {name: App}
        targets:
          # Say hello.
          - invoke: !ref Bot
            inputs: {prompt: "Hi #1"}
        # The end.
    """)
    assert (
        export()[0]
        == """\
# Settings.
kind: Telo.Application
metadata:
  name: App
imports:
  Ai: oci://ghcr.io/telorun/ai@0.16.3
  Local: telo-jupyter/local@VERSION
variables:
  # How it speaks.
  tone: {env: TONE, type: string, default: dry}  # or warm
targets:
  # Say hello.
  - invoke: !ref Bot
    inputs: {prompt: "Hi #1"}
# The end.
---
# The bot.
kind: Ai.Text
metadata: {name: Bot}
model: {kind: Local.Model}
system: |  # kept
  # Not a comment
  Be ${{ variables.tone }}.
""".replace("VERSION", version("telo-jupyter"))
    )
    other = loaded()
    assert fields(other) == fields(telo)
    other.export("again.yaml")
    assert Path("again.yaml").read_text() == Path("app.yaml").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "%YAML 1.2\n---\n  kind: Run.Value\n  metadata: {name: V}\n  value: 1\n...\n",
        "--- {kind: Run.Value, metadata: {name: V}, value: [.inf, -0.0, 1e30, '010']}",
        "kind: Run.Value\r\nmetadata: {name: V}\r\nvalue: |\r\n  no line end",
        "kind: Run.Value\nmetadata: {name: V}\nvalue: |+\n  kept\n\n\n",
        "kind: Run.Value\nmetadata: {name: V}\nvalue: [&a {b: !literal '${{ x }}'}, *a, {c: }]\n",
    ],
)
def test_any_layout_loads_back(telo, export, text):
    Path("in.yaml").write_bytes(text.encode())
    telo.load("in.yaml")
    telo.declare("kind: Sse.Encoder\nmetadata: {name: After}")
    export()
    assert fields(loaded()) == fields(telo)


TEXTS = st.text(" \n\t:#-'\"\\a1.,[{|é\u2028\xa0", max_size=8)
VALUES = st.recursive(
    TEXTS
    | st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES, st.sampled_from([None, 1]))
@settings(max_examples=120, suppress_health_check=list(HealthCheck))
def test_a_rewritten_document_keeps_every_value(value, indent):
    telo, other = Telo({}), Telo({})
    document = {"kind": "Run.Value", "metadata": {"name": "V"}, "value": [value, KEY]}
    with pytest.warns(UserWarning, match="holds a key"):
        telo.declare(json.dumps(document, indent=indent))
    other.declare(manifest_text(telo.runtime))
    assert other.runtime.document("V").fields["value"][0] == value


@pytest.mark.filterwarnings("ignore:.*holds a key")
class TestSecrets:
    def test_a_typed_key_becomes_a_secret_that_works(self, telo, export, server, monkeypatch):
        telo.declare(f"""
            kind: AiOpenai.OpenaiModel
            metadata: {{name: Openai}}
            model: m
            baseUrl: {server.url}
            apiKey: {KEY}  # from the console
        """)
        text, notes = export()
        assert 'apiKey: "${{ secrets.openaiApiKey }}"  # from the console' in text
        assert notes[:-1] == [
            "The key typed into Openai.apiKey is now secrets.openaiApiKey. "
            "Set TELO_OPENAI_API_KEY in the environment or in .env."
        ]
        monkeypatch.setenv("TELO_OPENAI_API_KEY", KEY)
        with loaded() as other:
            other["Openai"].invoke(messages=[{"role": "user", "content": "Hi"}])
        assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"

    def test_no_value_is_left_anywhere(self, telo, export, monkeypatch):
        monkeypatch.setenv("UNREAD", "hush-unread")
        Path("prompt.txt").write_text("The word is hush-unread.")
        Path("lib.yaml").write_text("kind: Telo.Library\nmetadata: {name: L}\nsecrets: {k: {}}")
        telo.declare("""
            kind: Telo.Application
            metadata: {name: App, description: Uses hush-default-1}
            imports: {L: {source: ./lib.yaml, secrets: {k: hush-import}}}
            variables: {host: {env: HOST, type: string, default: localhost}}
            secrets:
              unread: {env: UNREAD, type: string}  # it is hush-unread
              spare: {env: SPARE, type: string, default: hush-default-1}
              pin: {env: PIN, type: integer, default: 90210}
            ---
            kind: Mcp.StdioClient
            metadata: {name: Server}
            command: serve -phush-env
            args: [--token, hush-arg, --password=hush-pair, --header, "X-Api-Key: hush-header"]
            env: {DB_PASS: hush-env, DB: "postgres://me:hush-url@${{ variables.host }}/db"}
            ---
            kind: AiOpenai.OpenaiModel
            metadata: {name: M}
            model: m
            # apiKey: hush-commented-out-1
            # The token: ask for it
            apiKey: !cel "'hush-constant'"
            headers: {Authorization: Bearer hush-bearer, Cookie: a=hush-cookie}
            ---
            kind: Mcp.HttpClient
            metadata: {name: Remote}
            url: http://localhost/mcp?api_key=hush-query&page=1&sig=hush-signed
            ---
            kind: Telo.Definition
            metadata: {name: Own}
            extends: Ai.Model
            controllers: ["python:Own"]
            schema: {properties: {token: {type: string, default: hush-schema-1}}}
            ---
            kind: Ai.Text
            metadata: {name: Bot}
            model: !ref M
            system: !include-text prompt.txt
        """)
        text, notes = export()
        for written in (text, "\n".join(notes), manifest_text(telo.runtime)):
            assert "hush" not in written
            assert "90210" not in written
        assert 'Authorization: "Bearer ${{ secrets.mAuthorization }}"' in text
        assert '"postgres://me:${{ secrets.serverDb }}@${{ variables.host }}/db"' in text
        assert 'system: "The word is ${{ secrets.unread }}."' in text
        assert "# The token: ask for it" in text

    def test_a_password_that_is_a_word_is_replaced_only_where_it_is_one(self, telo, export):
        telo.declare("""
            kind: Mcp.StdioClient
            metadata: {name: postgres}
            command: postgres
            env: {DB_PASSWORD: postgres, DB: "postgres://postgres:postgres@localhost/postgres"}
        """)
        text, _ = export()
        assert "command: postgres" in text
        assert 'DB_PASSWORD: "${{ secrets.postgresDbPassword }}"' in text
        assert '"postgres://postgres:${{ secrets.postgresDbPassword }}@localhost/postgres"' in text

    def test_a_value_that_cannot_be_replaced_stops_the_export(self, telo):
        telo.declare(f"kind: Run.Value\nmetadata: {{name: V}}\nvalue: {{{KEY}: {KEY}}}")
        with pytest.raises(TeloError, match="Nothing was exported") as caught:
            telo.export("app.yaml")
        assert KEY not in str(caught.value)
        assert not Path("app.yaml").exists()


def test_relative_paths_stay_right_in_another_folder(telo, export, tmp_path, monkeypatch):
    Path("out").mkdir()
    files = {
        "tools.py": "def one(): return 1\n"
        "class Two:\n def __init__(s, c): pass\n def invoke(s, i): return 2",
        "lib.yaml": "kind: Telo.Library\nmetadata: {name: L}",
        "more.yaml": "# Included.\nkind: Local.Model\nmetadata: {name: M}\nmodel: tiny.gguf",
        "far.txt": "Far ${{ away }}\nindeed\n",
        "out/near.txt": "Near",
        ".env": "A=1",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    telo.declare("""
        kind: Telo.Application
        metadata: {name: App}
        imports: {L: ./lib.yaml}
        include: [more.yaml]
        ---
        kind: Telo.Definition
        metadata: {name: Two}
        capability: Telo.Invocable
        controllers: ["python:./tools.py:Two"]
        ---
        kind: Mcp.StdioClient
        metadata: {name: Server}
        command: python
        args: [tools.py, --quiet]
        ---
        kind: Run.Sequence
        metadata: {name: S}
        steps:
          - {name: one, invoke: {kind: Python.Function, function: "./tools.py:one"}}
          - {name: two, invoke: {kind: Self.Two}}
          - name: files
            value: [!include-text far.txt, !include-bytes far.txt, !include-text out/near.txt]
    """)
    assert "!include-bytes far.txt" in export()[0]
    text, notes = export("out/app.yaml")
    for part in [
        "L: ../lib.yaml",
        "# Included.",
        "../tiny.gguf",
        "[../tools.py,",
        "-text near.txt",
    ]:
        assert part in text
    assert f"{tmp_path / '.env'} is not read from the new folder. Copy what you need." in notes
    portable, expected = manifest_text(telo.runtime), telo.run("S")
    monkeypatch.chdir("out")
    assert loaded().run("S") == expected
    (elsewhere := Telo({})).declare(portable)
    assert elsewhere.run("S") == expected


def test_notes_say_what_will_not_carry_over(telo, export):
    telo.declare("""
        kind: AiOpenai.OpenaiModel
        metadata: {name: M}
        model: "${{ 'm' }}"
        timeout: 5
        ---
        kind: Ai.Agent
        metadata: {name: A}
        model: !ref M
        system: "${{ module }}"
        toolProviders:
          - {provider: {kind: Python.Tools, functions: [lookup, "math:sqrt"]}, parallel: true}
        ---
        kind: Run.Sequence
        metadata: {name: S}
        steps:
          - name: pick
            switch: !cel "{'a': 1}.a"
            cases: {1: [{name: v, value: "${{ {'a': 1} }}"}]}
    """)
    first, *others, last = export()[1]
    assert last.startswith("There are no targets")
    assert first.startswith("'lookup' lives only in the notebook.")
    assert sorted(note.removeprefix("In Telo's own runtime, ") for note in others) == [
        "A (Ai.Agent) has no field toolProviders[0].parallel.",
        "A (Ai.Agent) takes no expression in system.",
        "M (AiOpenai.OpenaiModel) has no field timeout.",
        "M (AiOpenai.OpenaiModel) needs the field apiKey.",
        "S (Run.Sequence) needs !cel, since ${{ }} cannot hold a '}', "
        "in steps[0].cases.1[0].value.",
        "there is no Python.Tools (used by A_toolProviders_0_provider).",
    ]


def test_a_file_is_replaced_only_when_told_and_only_whole(telo, tmp_path, monkeypatch):
    def code(*arguments):
        with pytest.raises(TeloError) as caught:
            telo.export(*arguments)
        return caught.value.code

    def full_disk(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    assert code("app.yaml") == "ERR_NOTHING_TO_EXPORT"
    telo.declare("kind: Sse.Encoder\nmetadata: {name: E}")
    Path("app.yaml").write_text("mine")
    assert code("app.yaml") == "ERR_FILE_EXISTS"
    assert code("work.ipynb", True) == code("absent/app.yaml") == "ERR_FILE"
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    assert code("app.yaml", True) == "ERR_FILE"
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("app.yaml", "mine")]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_what_a_release_exported_still_runs(telo, server, monkeypatch, release):
    """A sample is never edited. A release that writes another form adds a sample of its own."""
    monkeypatch.setenv("CHAT_URL", server.url)
    monkeypatch.setenv("TELO_HOSTED_API_KEY", KEY)
    server.reply(tool_calls=[("average", {"data": [2, 4]})])
    server.reply("It is 3.")
    telo.load(Path(__file__).with_name(f"exported-by-{release}.yaml"))
    assert telo.run()["report"]["result"] == {"answer": "It is 3."}
    assert server.requests[1].body["messages"][-1]["content"] == "3"
