import ast
import re
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
REQUIRED = [
    *PROJECT["dependencies"],
    *(each for name in EXTRAS.keys() - {"all", "dev"} for each in EXTRAS[name]),
]


def normal(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


@pytest.mark.install
def test_the_wheel_has_the_source_its_types_and_the_extension(built):
    names = zipfile.ZipFile(built["wheel"]).namelist()
    source = [path.relative_to(ROOT).as_posix() for path in ROOT.glob("telo_jupyter/**/*.py")]
    assert {*source, "telo_jupyter/py.typed"} <= set(names)
    extension = [name for name in names if ".data/data/share/jupyter/labextensions/" in name]
    assert any(name.endswith("/telo-jupyter/package.json") for name in extension)
    assert any("/static/remoteEntry" in name for name in extension)
    assert all(name.startswith("telo_jupyter") for name in names)


@pytest.mark.install
def test_the_sdist_holds_no_junk(built):
    with tarfile.open(built["sdist"]) as archive:
        paths = [Path(*Path(name).parts[1:]) for name in archive.getnames()]
    assert {path.parts[0] for path in paths} == {
        *(".gitignore", "CHANGELOG.md", "LICENSE", "PKG-INFO", "README.md", "pyproject.toml"),
        *("docs", "labextension", "telo_jupyter"),
    }
    junk = re.compile(r"node_modules|__pycache__|\.(env|yarn|ipynb_checkpoints)\b|\.(pyc|gguf)$")
    assert [path for path in paths if junk.search(path.as_posix())] == []
    assert built["sdist"].stat().st_size < 3_000_000


def test_what_the_source_imports_is_required_with_a_lower_bound():
    imported = set()
    for path in ROOT.glob("telo_jupyter/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                imported.add(node.module.partition(".")[0])
    homes = packages_distributions()
    others = imported - sys.stdlib_module_names - {"telo_jupyter"}
    required = set(map(normal, REQUIRED))
    # Several distributions may share a name, as OpenTelemetry's do.
    assert {name for name in others if required.isdisjoint(map(normal, homes[name]))} == set()
    assert [each for each in REQUIRED if ">=" not in each] == []
