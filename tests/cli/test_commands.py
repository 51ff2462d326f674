import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from telo_jupyter.cli import main

KEY = "sk-test-0123456789abcdefghij"
MODEL = "kind: Local.Model\nmetadata: {name: M}\n"
BOT = "kind: Ai.Text\nmetadata: {name: Bot}\nmodel: !ref M\n"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(arguments), *capsys.readouterr())


def notebook(*cells, path="nb.ipynb"):
    made = [c if isinstance(c, dict) else {"source": c.splitlines(True)} for c in cells]
    Path(path).write_text(json.dumps({"cells": [{"cell_type": "code"} | c for c in made]}))


def application(server, *targets):
    Path("telo.yaml").write_text(f"""
kind: Telo.Application
metadata: {{name: App}}
secrets: {{word: {{env: WORD, type: string, default: ""}}}}
targets: [{", ".join(targets)}]
---
kind: AiOpenai.OpenaiModel
metadata: {{name: M}}
model: m
baseUrl: {server.url}
maxRetries: 0
---
{BOT}
---
{BOT.replace("Ai.Text", "Ai.TextStream").replace("Bot", "Live")}
---
kind: Run.Sequence
metadata: {{name: Piped}}
steps:
  - {{name: ask, invoke: !ref Live, inputs: {{prompt: Piped}}}}
  - name: encode
    invoke: {{kind: PlainText.Encoder}}
    inputs: {{input: !cel steps.ask.result.output}}
---
kind: Run.Sequence
metadata: {{name: Checked}}
steps:
  - {{name: made, value: {{word: !cel secrets.word}}}}
  - name: same
    invoke: !ref Assert.equals
    inputs: {{actual: !cel size(secrets.word), expected: 9}}
""")


def test_run_prints_answers_values_and_unread_streams(cli, server, monkeypatch):
    monkeypatch.setenv("WORD", "swordfish")
    asks = [
        "{invoke: !ref Bot, inputs: {prompt: Whole}}",
        "{invoke: !ref Live, inputs: {prompt: In parts}}",
    ]
    application(server, *asks, "!ref Checked", "!ref Piped")
    assert cli("run", ".") == (0, 'Whole\nIn parts\n{"word": "[secret]"}\nPiped', "")


def test_run_fails_with_the_step_and_no_traceback(cli, server):
    ask = "{invoke: !ref Bot, inputs: {prompt: Hi}}"
    application(server, ask, "!ref Checked", ask)
    assert cli("run", "telo.yaml") == (
        1,
        "Hi\n",
        "ERR_ASSERTION_FAILED actual: expected 9, got 0\n"
        '  in step "same" of Checked (Run.Sequence)\n',
    )
    assert len(server.requests) == 1


def test_run_fails_when_a_stream_does(cli, server):
    server.raw(500, {"error": {"message": "Overloaded"}})
    application(server, "{invoke: !ref Live, inputs: {prompt: Hi}}")
    status, _, said = cli("run", "telo.yaml")
    assert (status, "Overloaded" in said) == (1, True)


def test_ctrl_c_is_clean(cli, server):
    server.reply("Nine", threading.Event())
    application(server, "{invoke: !ref Live, inputs: {prompt: Hi}}")
    with subprocess.Popen(
        [sys.executable, "-m", "telo_jupyter", "run", "telo.yaml"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stdout.read(4) == b"Nine"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == (b"\n", b"Interrupted.\n")
    assert process.returncode == 130
    assert server.hung_up.wait(30)


def test_check_needs_no_key_and_runs_no_code(cli):
    Path("code.py").write_text("open('ran', 'w')")
    Path("lib.yaml").write_text("""kind: Telo.Library
metadata: {name: L}
secrets: {key: {type: string}}
---
kind: Telo.Definition
metadata: {name: Own}
extends: Ai.Model
controllers: ["python:./code.py:Own"]
""")
    Path("app.yaml").write_text("""kind: Telo.Application
metadata: {name: App}
secrets: {key: {env: NOT_SET, type: string}}
imports: {L: {source: ./lib.yaml, secrets: {key: !cel secrets.key}}}
targets: [{invoke: !ref F}]
---
{kind: L.Own, metadata: {name: M}}
---
{kind: Python.Function, metadata: {name: F}, function: "./code.py:f"}
""")
    assert cli("check", "app.yaml", "lib.yaml") == (
        0,
        "app.yaml: no mistakes\nlib.yaml: no mistakes\n",
        "",
    )
    assert not Path("ran").exists()


def test_check_lists_every_mistake_of_every_file(cli):
    Path("many.yaml").write_text(MODEL + "".join(f"field{n}: {KEY}\n" for n in range(30)))
    Path("broken.yaml").write_text("kind: !nope x\nmodel: [")
    Path("nb.ipynb").write_text("[]")
    status, said, _ = cli("check", "many.yaml", "broken.yaml", "absent.yaml", "nb.ipynb")
    places = [line.split(": ")[0] for line in said.splitlines() if not line.startswith(" ")]
    assert places == [
        *(f"many.yaml:{line}:1" for line in range(3, 33)),
        *("many.yaml", "broken.yaml:1:7", "broken.yaml:2:9", "broken.yaml"),
        *("absent.yaml:1:1", "absent.yaml", "nb.ipynb:1:1", "nb.ipynb"),
    ]
    assert (status, KEY in said) == (1, False)


def test_check_follows_a_notebook_as_a_kernel_would(cli):
    Path("work").mkdir()
    Path("work/my model.yaml").write_text(MODEL)
    notebook(
        {"cell_type": "markdown", "source": "%%telo\nnot: code"},
        f"\n%%telo\n{BOT}",
        '%load_ext telo_jupyter\n%telo load "my model.yaml"  # the model',
        f"%%telo\n{BOT}",
        "%telo remove M",
        "%telo remove Bot\n%telo remove M",
        {"source": f"%%telo\n{BOT}", "metadata": {"tags": ["raises-exception"]}},
        f"# A comment\n%%telo\n{MODEL}",
        "%%writefile notes.txt\n%telo remove Nothing",
        path="work/nb.ipynb",
    )
    status, said, _ = cli("check", "work/nb.ipynb")
    assert status == 1
    assert [line for line in said.splitlines() if not line.startswith(" ")] == [
        "work/nb.ipynb:cell 2:5:8: No resource is named 'M'. Declare it first.",
        "work/nb.ipynb:cell 5:1:14: 'M' is in use. First remove or change: Bot.",
        "work/nb.ipynb:cell 8:2:1: %%telo must be the cell's first line.",
        "work/nb.ipynb: 3 mistakes",
    ]


def test_export(cli):
    notebook(f"%%telo\n{MODEL}", f"%%telo\n# The bot.\n{BOT}")
    status, text, notes = cli("export", "nb.ipynb")
    assert (status, text.endswith(f"---\n{MODEL}---\n# The bot.\n{BOT}")) == (0, True)
    assert notes.startswith("Note: In Telo's own runtime, there is no Local.Model (used by M).\n")
    assert "Note: There are no targets" in notes
    Path("nb.yaml").write_text("mine")
    assert (cli("export", "nb.ipynb", "-o", "nb.yaml")[0], Path("nb.yaml").read_text()) == (
        1,
        "mine",
    )
    assert cli("export", "nb.ipynb", "-o", "nb.yaml", "--force")[0] == 0
    assert Path("nb.yaml").read_text() == text


def test_a_notebook_with_a_mistake_is_not_exported(cli):
    notebook(f"%%telo\n{BOT}", f"%%telo\n{MODEL}")
    status, _, said = cli("export", "nb.ipynb", "-o", "nb.yaml")
    assert (status, said.startswith("nb.ipynb:cell 1:4:8: ")) == (1, True)
    assert not Path("nb.yaml").exists()


def test_jupyter_finds_the_command():
    printed = subprocess.check_output([Path(sys.executable).with_name("jupyter"), "telo", "schema"])
    assert "Ai.Text" in json.loads(printed)["definitions"]
