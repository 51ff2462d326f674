"""Finding and reading `.env`, and what a refused key's error says of it."""

import asyncio
import os
import threading
from pathlib import Path

import pytest

from telo_jupyter import Telo, TeloError
from telo_jupyter.api.export.manifest import write_manifest
from telo_jupyter.secrets.dotenv import files, pipes
from telo_jupyter.secrets.environment import Environment
from tests.secrets.conftest import KEY, sent_key

OTHER = "sk-other-9876543210zyxwvutsr"


async def nobody(*_):
    return None


def read(directory, name="K"):
    return Environment(nobody).get(name, directory)


def write(root, contents):
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("export K=v # note", "v"),
        ("K=a#b", "a#b"),
        ("K= # to do", ""),
        ("  K = 'a b'  # note", "a b"),
        ('K="one\nK=two"\nB=1', "one\nK=two"),
        ("A=1\nK='${A} $A'", "${A} $A"),
        ('A=1\nK="${A} $A \\$A"', "1 1 $A"),
        ("A='${B}'\nB=2\nK=$A", "${B}"),
        ("A=1\nK=${A}\nA=2", "1"),
        ("K=pa$$word$unset_name", "pa$$word$unset_name"),
        ("A=\nK=${A:-other}", "other"),
        ("K=1\nK=2", "2"),
        ("set -a\n[section]\nsource other.env\n; note\nK=v\nK is my key", "v"),
        ('A="never closed\nK="v"', "v"),
        ("A=“curly”\nB: 1\nK=v", "v"),
        ("# K=v\nK", None),
    ],
)
def test_a_line_means_what_it_does_to_a_shell(tmp_path, text, value):
    write(tmp_path, {".env": text})
    assert read(tmp_path) == value


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('A=1\nK="v', "line 2: write NAME=value"),
        ("set K=v", "line 1: write NAME=value"),
        ('$env:K = "v"', "line 1: write NAME=value"),
        ("K=$(pass show key)", "a command is not run"),
        ("K=12345678\n" + "K=$K$K\n" * 17, "too long"),
        ("#" * 2**21, "larger than 1 MB"),
    ],
    ids=range(6),
)
def test_a_line_that_is_needed_and_wrong_says_why(tmp_path, text, words):
    write(tmp_path, {".env": text})
    with pytest.raises(TeloError, match=words):
        read(tmp_path)


def test_a_comment_in_another_encoding_does_no_harm(tmp_path):
    (tmp_path / ".env").write_bytes("# Schlüssel\nK=v\nB=ü".encode("cp1252"))
    assert read(tmp_path) == "v"
    with pytest.raises(TeloError, match="line 3: this is not UTF-8"):
        read(tmp_path, "B")


def test_a_file_is_parsed_again_only_when_it_or_what_it_reads_changes(tmp_path, monkeypatch):
    write(tmp_path, {".env": "K=${TEST_PART}!"})
    parsed, parse, environment = [], files.read_settings, Environment(nobody)
    monkeypatch.setattr(files, "read_settings", lambda text: parsed.append(text) or parse(text))
    for part in "aab":
        monkeypatch.setenv("TEST_PART", part)
        assert environment.get("K", tmp_path) == f"{part}!"
    assert len(parsed) == 2


@pytest.mark.parametrize("empty", ["", " "])
def test_an_empty_value_hides_no_other(tmp_path, monkeypatch, empty):
    monkeypatch.setenv("K", empty)
    write(tmp_path, {".env.local": "K=", ".env": "K=v"})
    assert read(tmp_path) == "v"


@pytest.mark.parametrize(
    ("others", "value"),
    [
        ({"p/Makefile": ""}, "project"),
        ({"p/.git": "", "p/a/Makefile": ""}, "project"),
        ({"p/.git": "", "p/a/.env": "K=nearer"}, "nearer"),
        ({"p/.git": "", "p/a/b/.env": "OTHER=1"}, "project"),
        ({"p/a/pyproject.toml": ""}, None),
        ({"p/.git": "", "p/.env": ""}, None),
        ({}, None),
    ],
)
def test_parents_count_up_to_the_projects_root(tmp_path, others, value):
    write(tmp_path, {".env": "K=above", "p/.env": "K=project", "p/a/b/n.ipynb": ""} | others)
    assert read(tmp_path / "p/a/b") == value


def test_a_parent_that_is_shared_or_another_users_does_not_count(tmp_path, monkeypatch):
    write(tmp_path, {"p/.env": "K=v", "p/.git": "", "p/a/n.ipynb": ""})
    (tmp_path / "p").chmod(0o1777)
    assert read(tmp_path / "p/a") is None
    (tmp_path / "p").chmod(0o755)
    assert read(tmp_path / "p/a") == "v"
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert read(tmp_path / "p/a") is None
    assert read(tmp_path / "p") == "v"
    (tmp_path / "p").chmod(0o1777)
    assert read(tmp_path / "p") is None


def test_a_parents_keys_are_masked_and_export_says_when_they_stay_behind(tmp_path, monkeypatch):
    text = f"A_API_KEY={OTHER}\nA_API_KEY={KEY}"
    write(tmp_path, {"p/.env": text, "p/Makefile": "", "p/a/n.ipynb": ""})
    monkeypatch.chdir(tmp_path / "p/a")
    with Telo({}) as telo:
        telo.declare("kind: Local.Model\nmetadata: {name: M}")
        assert {KEY, OTHER} <= set(telo.runtime.environment.protected)
        assert ".env" not in str(write_manifest(telo.runtime, tmp_path / "p/inside.yaml", False))
        notes = write_manifest(telo.runtime, tmp_path / "outside.yaml", False)
        assert f"{tmp_path / 'p/.env'} is not read from the new folder" in str(notes)


def offer(text):
    """Writes to the pipe once, when a reader comes."""
    writer = threading.Thread(target=Path(".env").write_text, args=[text], daemon=True)
    writer.start()
    return writer


def test_a_named_pipe_is_read_once_and_again_after_a_refusal(bot, server):
    os.mkfifo(".env")
    offer(f"TEST_KEY={KEY}\n")
    assert sent_key(bot, server) == KEY
    offer(f"TEST_KEY={OTHER}\n")
    assert sent_key(bot, server) == KEY
    assert str(Path(".env").absolute()) in refusal(bot, server)
    assert sent_key(bot, server) == OTHER


def test_a_pipe_that_nobody_writes_to_is_named_and_tried_again(bot, server, monkeypatch):
    os.mkfifo(".env")
    with monkeypatch.context() as patch:
        patch.setattr(pipes, "WRITER_SECONDS", 0)
        with pytest.warns(match="nothing wrote"), pytest.raises(TeloError, match="TEST_KEY"):
            bot.invoke(prompt="x")
    offer(f"TEST_KEY={KEY}\n")
    assert sent_key(bot, server) == KEY


def test_the_loop_runs_on_while_a_pipes_writer_waits_for_a_person(tmp_path, monkeypatch):
    monkeypatch.setattr(pipes, "WRITER_SECONDS", 0)
    os.mkfifo(tmp_path / ".env")

    async def main():
        with open(tmp_path / ".env", "r+b", buffering=0) as writer:  # noqa: ASYNC230, PTH123
            reading = asyncio.create_task(pipes.read_pipe(tmp_path / ".env"))
            await asyncio.sleep(0.1)
            assert not reading.done()
            writer.write(b"K=v")
        return await reading

    assert asyncio.run(main()) == b"K=v"


def refusal(model, server):
    server.raw(401, {"error": {"message": "Wrong key"}})
    with pytest.raises(TeloError) as caught:
        model.invoke(prompt="x")
    assert KEY not in str(caught.value) and OTHER not in str(caught.value)
    return str(caught.value)


def test_a_refused_secret_is_traced_to_its_file(telo, bot, server, tmp_path):
    write(tmp_path, {".env": f"TEST_KEY={KEY}"})
    telo.declare("kind: Ai.Text\nmetadata: {name: T}\nmodel: !ref Remote")
    told = f"secrets.key reads TEST_KEY, which came from {tmp_path / '.env'}."
    assert refusal(telo["T"], server).count(told) == 1


def test_a_refused_variable_says_what_it_hides(telo, server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    telo.declare("kind: AiOpenai.OpenaiModel\nmetadata: {name: G}\nmodel: m")
    assert "OPENAI_API_KEY came from the environment." in refusal(telo["G"], server)
    write(tmp_path, {".env": f"OPENAI_API_KEY={OTHER}"})
    hides = f"the environment, which hides a different value in {tmp_path / '.env'}."
    assert hides in refusal(telo["G"], server)


def test_a_refused_key_that_was_typed_says_so(bot, server, monkeypatch):
    monkeypatch.setattr("telo_jupyter.runtime.execute.input.ask", lambda *_, **__: KEY)
    assert "TEST_KEY, which was typed at the prompt." in refusal(bot, server)
