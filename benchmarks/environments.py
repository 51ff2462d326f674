"""A virtual environment for each contender, made on first use under `.envs`."""

from __future__ import annotations

import json
import subprocess
import sys
import venv
from pathlib import Path

from contenders import Contender

_HOME = Path(__file__).parent / ".envs"
_PROJECT = Path(__file__).parent.parent / "pyproject.toml"
_EVERYONE = ("ipykernel", "ipywidgets")


def python_of(contender: Contender) -> Path:
    return _HOME.absolute() / contender.name / "bin" / "python"


def install(contender: Contender) -> None:
    folder, requirements = _HOME / contender.name, [*_EVERYONE, *contender.requirements]
    stamp = folder / "installed.json"
    # An editable install follows the code, but not the dependencies or the entry points.
    is_editable = "--editable" in requirements
    wanted = [*requirements, _PROJECT.read_text()] if is_editable else requirements
    if stamp.exists() and json.loads(stamp.read_text()) == wanted:
        return
    print(f"Installing {contender.name}", file=sys.stderr)
    venv.create(folder, symlinks=True)
    _pip(contender, "install", "--quiet", *requirements)
    stamp.write_text(json.dumps(wanted))


def versions(contender: Contender) -> dict[str, str]:
    listed = json.loads(_pip(contender, "list", "--format=json"))
    return {each["name"].lower().replace("_", "-"): each["version"] for each in listed}


def _pip(contender: Contender, *arguments: str) -> str:
    command = [sys.executable, "-m", "pip", "--python", str(python_of(contender)), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=_HOME.parent.parent)
    if done.returncode:
        sys.exit(f"pip failed for {contender.name}:\n{done.stderr[-2000:]}")
    return done.stdout
