"""The notebooks, as a user's CI would run them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.kernel import Kernel

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
RECORDED = sorted(path.name for path in NOTEBOOKS.glob("[0-9]*.ipynb"))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(NOTEBOOKS, tmp_path / "notebooks")


def nbval(folder, *arguments, **env):
    command = [sys.executable, "-m", "pytest", "--nbval-current-env", "-q", *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True)


def replay(folder, *names):
    cache = folder / "cache"
    outcome = nbval(folder, "--nbval", *names, TELO_RECORD_MODE="replay", TELO_CACHE_DIR=str(cache))
    assert not cache.exists(), "A replay fetched a model."
    return outcome


def test_every_tutorial_has_its_recording():
    assert len(RECORDED) == len(list(NOTEBOOKS.glob("recordings/*.jsonl"))) > 0


@pytest.mark.parametrize("name", RECORDED)
def test_a_tutorial_is_saved_with_every_cell_run(name):
    cells = json.loads((NOTEBOOKS / name).read_text("utf-8"))["cells"]
    # nbval compares nothing for a cell that was saved without having been run.
    assert all(cell["execution_count"] for cell in cells if cell["cell_type"] == "code")


def test_the_tutorials_replay_under_strict_nbval(folder):
    outcome = replay(folder, *RECORDED)
    assert outcome.returncode == 0, outcome.stdout


def test_a_changed_answer_fails_nbval(folder):
    recording = folder / "recordings" / "testing.jsonl"
    entries = [json.loads(line) for line in recording.read_text("utf-8").splitlines()]
    entries[0]["reply"]["text"] += " Probably."
    recording.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    outcome = replay(folder, "7-testing-and-exporting.ipynb")
    assert outcome.returncode == 1
    assert "Cell outputs differ" in outcome.stdout
    assert "1 failed" in outcome.stdout


@pytest.mark.real_model
def test_the_quickstart_runs_live_and_its_assertions_hold(folder):
    outcome = nbval(folder, "--nbval-lax", "quickstart.ipynb")
    assert outcome.returncode == 0, outcome.stdout


@pytest.mark.real_model
def test_the_quickstart_goes_on_after_the_stop_that_it_suggests(tmp_path):
    cells = json.loads((NOTEBOOKS / "quickstart.ipynb").read_text("utf-8"))["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    load, declare, ask, follow_up = code[:4]

    def is_loading(message):
        return message["msg_type"].startswith("comm") and "Loading" in str(message["content"])

    with Kernel(tmp_path) as kernel:
        kernel.ok(load)
        kernel.ok(declare)
        assert "Interrupted" in kernel.run(ask, interrupt_when=is_loading).error
        assert "tokens in" in kernel.ok(follow_up).text
