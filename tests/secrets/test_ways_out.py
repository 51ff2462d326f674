"""The same made-up secrets through every way in which a manifest's text is shown or saved."""

import json
import pickle
from pathlib import Path

import pytest

from telo_jupyter import TeloError
from telo_jupyter.cli import main
from telo_jupyter.secrets.excerpts import document_text

pytestmark = pytest.mark.filterwarnings("ignore:.*holds a key")

#: Every secret below holds this, and no output may.
MARK = "Zq7Zq7"
BODY = MARK * 6
SERVER = "kind: Mcp.StdioClient\nmetadata: {name: S}\ncommand: serve\n"
PREFIXES = ["ghp_", "github_pat_", "glpat-", "xoxb-", "sk-ant-", "sk_live_", "npm_", "AIza"]
TOKENS = [*(prefix + BODY for prefix in PREFIXES), f"eyJ{MARK}aa.eyJ{MARK}.{MARK}"]
NAMES = ["GH_PAT", "DB_PASS", "db_passwd", "STRIPE_KEY", "SECRET_KEY_BASE", "API_TOKEN_2"]
LINES = [
    *(f"env: {{NOTE: {token}}}" for token in TOKENS),
    *(f"env: {{{name}: {MARK}pw}}" for name in NAMES),
    f"args: [--token, {MARK}pw]",
    f'args: ["--api-key", "{MARK}pw"]',
    f"args: [--password={MARK}pw]",
    f"args: [--token {MARK}pw]",
    f'args: [--header, "X-Auth: {MARK}pw"]',
    f'args: [--header, "Cookie: id={MARK}pw"]',
    f"env: {{HEADER: Bearer {MARK}pw}}",
    f'env: {{DB: "postgres://me:{MARK}pw@db.example/shop"}}',
    f'args: ["https://files.example/a?page=1&sig={MARK}pw"]',
]


def mistake(telo, text):
    with pytest.raises(TeloError) as caught:
        telo.declare(text)
    return f"{caught.value} {caught.value.to_dict()} {pickle.dumps(caught.value)}"


def syntax_error(telo, line, capsys):
    return mistake(telo, f"{SERVER}{line}: ]")


def unknown_field(telo, line, capsys):
    return mistake(telo, f"{SERVER}x{line}")


def quoted_in_the_message(telo, line, capsys):
    return mistake(telo, f"{SERVER}'{line}': 1")


def check(telo, line, capsys):
    Path("a.yaml").write_text(f"{SERVER}'{line}': 1\n'{line}': 2\n{line}: ]")
    assert main(["check", "a.yaml"]) == 1
    return "".join(capsys.readouterr())


def show(telo, line, capsys):
    telo.declare(f"{SERVER}{line}")
    return document_text(telo.runtime.document("S"), [])


def show_comment(telo, line, capsys):
    return show(telo, f"# {line}", capsys)


def export(telo, line, capsys):
    cell = {"cell_type": "code", "source": f"%%telo\n{SERVER}{line}"}
    Path("a.ipynb").write_text(json.dumps({"cells": [cell]}))
    assert main(["export", "a.ipynb"]) == 0
    return "".join(capsys.readouterr())


def export_comment(telo, line, capsys):
    return export(telo, f"# {line}", capsys)


def pickled(telo, line, capsys):
    telo.declare(f"{SERVER}{line}")
    return str(pickle.dumps(telo["S"]))


WAYS_OUT = [syntax_error, unknown_field, quoted_in_the_message, check, show, show_comment]
WAYS_OUT += [export, export_comment, pickled]


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("way_out", WAYS_OUT)
def test_no_secret_gets_out(telo, capsys, way_out, line):
    output = way_out(telo, line, capsys)
    assert line[:3] in output
    assert MARK not in output


@pytest.mark.parametrize(
    "line",
    [
        "env: {GIT_AUTHOR_NAME: Somebody2000}",
        "env: {MAX_TOKENS: many-1000, API_KEY: not-needed}",
        "args: [--sort, created_at, key, value]",
    ],
)
@pytest.mark.parametrize("way_out", WAYS_OUT)
def test_ordinary_text_stays(telo, capsys, way_out, line):
    assert line in way_out(telo, line, capsys)


def test_a_token_that_is_a_mappings_key_stops_the_export(telo):
    telo.declare(f"{SERVER}env: {{{TOKENS[0]}: x}}")
    with pytest.raises(TeloError, match="Nothing was exported") as caught:
        telo.export("app.yaml")
    assert MARK not in str(caught.value)


def test_arguments_typed_into_the_command(telo):
    before = set(telo.runtime.environment.protected)
    telo.declare(SERVER.replace("serve", f"serve --token {MARK}pw"))
    assert set(telo.runtime.environment.protected) - before == {f"{MARK}pw"}
