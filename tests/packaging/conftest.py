"""The project as it is built, and environments outside the checkout to install it in."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, cwd=None, **env):
    ambient = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "JUPYTER"))}
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=ambient | env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


class Environment:
    """Filled by uv, which links packages from its cache where pip would unpack each again."""

    def __init__(self, folder):
        self.folder = folder
        self.prefix = folder / "venv"
        self.python = self.prefix / "bin/python"
        run(sys.executable, "-m", "uv", "venv", "--python", sys.executable, self.prefix)

    def install(self, *requirements):
        uv = [sys.executable, "-m", "uv", "pip", "install", "--python", self.python]
        run(*uv, *requirements, cwd=self.folder)

    def run(self, *arguments, **env):
        own = {
            "PATH": f"{self.python.parent}{os.pathsep}{os.environ['PATH']}",
            "IPYTHONDIR": str(self.folder / ".ipython"),
            "JUPYTER_DATA_DIR": str(self.folder / ".jupyter"),
        }
        return run(self.python, *arguments, cwd=self.folder, **own, **env)


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path)


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    run("git", "init", folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    git += ["--git-dir", folder / ".git", "--work-tree", ROOT]
    run(*git, "add", ".", cwd=ROOT)
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "All", cwd=ROOT)
    return folder


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The sdist, and the wheel that is made from it."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "uv", "build", "--python", sys.executable, "-o", folder, ROOT)
    return {"sdist": next(folder.glob("*.tar.gz")), "wheel": next(folder.glob("*.whl"))}
