"""Each test starts a small test run of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NO_BROWSER = """
from tests.support import chromium
chromium.find_or_install = lambda: None
"""
IN_A_BROWSER = """
@pytest.mark.browser
def test_it():
    raise RuntimeError("It ran.")
"""
INHERITING = """
import subprocess, sys

CHECK = '''
import os, signal
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
assert os.environ["TELO_CACHE"] == "off" and "OPENAI_API_KEY" not in os.environ
'''

def test_it():
    exec(CHECK)
    subprocess.run([sys.executable, "-c", CHECK], check=True)
"""


@pytest.fixture
def run(tmp_path):
    def run(source, *options, **env):
        (tmp_path / "conftest.py").write_text(NO_BROWSER)
        (tmp_path / "test_it.py").write_text(f"import pytest\n{source}")
        own = {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "CI": ""}
        in_the_background = ["sh", "-c", '"$@" & wait $!', "sh"]
        command = [sys.executable, "-m", "pytest", "-p", "tests.support.plugin", *options]
        return subprocess.run(
            [*in_the_background, *command],
            cwd=tmp_path,
            env=os.environ | own | env,
            capture_output=True,
            text=True,
        )

    return run


def test_a_background_job_and_its_children_have_sigint_and_no_keys_or_cache(run):
    done = run(INHERITING, OPENAI_API_KEY="mine", TELO_CACHE="on")
    assert done.returncode == 0, done.stdout


def test_with_no_browser_its_tests_are_skipped_in_one_line(run):
    done = run(IN_A_BROWSER)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("Browser tests skipped: 1. No Chromium was found") == 1


def test_ci_does_not_skip_them(run):
    done = run(IN_A_BROWSER, CI="true")
    assert (done.returncode, "RuntimeError: It ran." in done.stdout) == (1, True)


@pytest.mark.parametrize("options", [[], ["-p", "xdist", "-n", "1"]], ids=["alone", "xdist"])
def test_a_skipped_test_fails_ci(run, options):
    done = run("def test_it(): pytest.skip()", *options, CI="true")
    assert done.returncode == 1, done.stdout + done.stderr
    assert done.stdout.count("Skipped tests fail CI.") == 1
