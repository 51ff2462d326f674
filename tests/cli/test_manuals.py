"""The examples of the pages on pipelines, encoders and the command line."""

import re
from pathlib import Path

import pytest

import telo_jupyter
from telo_jupyter.cli import main

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, server):
    text = (DOCS / page).read_text("utf-8")
    scripted = f'{{kind: AiOpenai.OpenaiModel, model: m, baseUrl: "{server.url}"}}'
    text = text.replace("{kind: Local.Model}", scripted)
    return re.findall(r"(?ms)^```(yaml|python)\n(.*?)^```", text)


@pytest.mark.parametrize("page", ["pipelines.md", "encoders.md"])
def test_cells_run(page, telo, names, server, monkeypatch):
    monkeypatch.setattr(telo_jupyter, "current", lambda: telo)
    for language, code in examples(page, server):
        if language == "yaml":
            telo.declare(code.removeprefix("%%telo\n"))
        else:
            exec(code, names)
    assert len(list(telo)) > 3


def test_the_manifest_runs(server, tmp_path, capsys):
    ((_, manifest),) = examples("command-line.md", server)
    (tmp_path / "telo.yaml").write_text(manifest)
    assert main(["run", str(tmp_path)]) == 0
    assert capsys.readouterr().out == "Name a river.\n"
