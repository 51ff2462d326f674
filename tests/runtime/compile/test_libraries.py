import subprocess
import sys
import textwrap

import pytest

from telo_jupyter import TeloError

LIBRARY = """
kind: Telo.Library
metadata: {name: Parrots}
variables:
  greeting: {type: string, default: Hello}
secrets:
  word: {type: string}
exports:
  kinds: [Parrot]
  resources: [Polly]
---
kind: Telo.Definition
metadata: {name: Parrot}
extends: Ai.Model
controllers: ["python:./birds.py:Parrot"]
---
kind: Telo.Definition
metadata: {name: Hidden}
extends: Self.Parrot
---
kind: Self.Hidden
metadata: {name: Polly}
colour: green
says: ${{ variables.greeting }}, ${{ size(secrets.word) }}
---
kind: Self.Parrot
metadata: {name: Private}
"""
BIRDS = """
class Parrot:
    def __init__(self, config):
        self.says = config["says"]

    def stream(self, request):
        yield {"type": "text-delta", "delta": self.says}
        yield {"type": "finish", "finishReason": "stop"}
"""
APPLICATION = """
kind: Telo.Application
metadata: {name: app}
secrets:
  mine: {env: TEST_WORD, type: string}
imports:
  Birds: {source: ./lib, secrets: {word: !cel secrets.mine}}
"""


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_WORD", "cracker")
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "telo.yaml").write_text(LIBRARY)
    (tmp_path / "lib" / "birds.py").write_text(BIRDS)
    return tmp_path / "lib"


def test_a_library_gives_its_kinds_and_resources_and_takes_values(telo, monkeypatch):
    telo.declare(APPLICATION + "---\nkind: Ai.Text\nmetadata: {name: T}\nmodel: !ref Birds.Polly")
    assert telo["T"].invoke(prompt="x").text == "Hello, 7"
    monkeypatch.setenv("TEST_WORD", "nut")
    assert telo["Birds.Polly"].invoke(prompt="x").text == "Hello, 3"
    telo.declare(
        "kind: Birds.Parrot\nmetadata: {name: Mine}\n"
        "says: ${{ resources.Birds.variables.greeting }} / ${{ resources.Birds.Polly.colour }}"
    )
    assert telo["Mine"].invoke(prompt="x").text == "Hello / green"


def test_an_edited_controller_file_takes_effect_on_the_next_call(telo, library):
    telo.declare(APPLICATION)
    telo["Birds.Polly"].invoke(prompt="x")
    (library / "birds.py").write_text(BIRDS.replace('config["says"]', '"edited"'))
    assert telo["Birds.Polly"].invoke(prompt="x").text == "edited"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (APPLICATION + "---\nkind: Birds.Hidden\nmetadata: {name: H}", "does not export"),
        (
            APPLICATION + "---\nkind: Ai.Text\nmetadata: {name: T}\nmodel: !ref Birds.Private",
            "exports no resource 'Private'",
        ),
        (APPLICATION.replace(", secrets: {word: !cel secrets.mine}", ""), "needs a value"),
        (APPLICATION.replace("secrets.mine}", "secrets.mine, wrod: x}"), "Did you mean 'word'"),
        (APPLICATION.replace("secrets.mine", "secrets.min"), "Did you mean 'mine'"),
        (APPLICATION.replace("./lib", "./gone.yaml"), "Cannot read"),
    ],
)
def test_a_mistake_in_using_a_library(telo, text, words):
    with pytest.raises(TeloError, match=f"^1 mistake.*\n.*{words}"):
        telo.declare(text)


def test_a_mistake_inside_a_library_names_its_file(telo, library):
    (library / "telo.yaml").write_text(LIBRARY.replace("word: {", "word: {env: W, "))
    with pytest.raises(TeloError, match=r"lib.telo\.yaml:7:10: A library's values come from"):
        telo.declare(APPLICATION)


def test_a_library_that_imports_itself_is_refused(telo, library):
    (library / "telo.yaml").write_text(LIBRARY.replace("exports:", "imports: {Me: ./}\nexports:"))
    with pytest.raises(TeloError, match="imports itself"):
        telo.declare(APPLICATION)


def test_include_and_the_text_tags(telo, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "said.txt").write_bytes("\ufeffOlá ${{ x }}\r\n".encode())
    for name, says in [("A", "!include-text said.txt"), ("B", '!literal "${{ y }}"')]:
        document = f"kind: Birds.Parrot\nmetadata: {{name: {name}}}\nsays: {says}"
        (tmp_path / "parts" / f"{name}.yaml").write_text(document)
    telo.declare(APPLICATION + "include: [parts/*.yaml]")
    assert [telo[name].invoke(prompt="x").text for name in "AB"] == ["Olá ${{ x }}\n", "${{ y }}"]


@pytest.mark.parametrize("path", ["../outside.txt", "/outside.txt", "*.txt", "gone.txt", "big.txt"])
def test_an_embedded_file_is_one_small_file_under_the_manifest(telo, library, monkeypatch, path):
    (library.parent / "outside.txt").write_text("x")
    with (library / "big.txt").open("wb") as file:
        file.truncate(33 * 2**20)
    monkeypatch.chdir(library)
    with pytest.raises(TeloError) as caught:
        telo.declare(f"kind: Local.Model\nmetadata: {{name: L}}\nmodel: !include-text '{path}'")
    assert caught.value.data["diagnostics"][0]["code"] == "INCLUDE_FAILED"


@pytest.mark.install
def test_an_installed_package_adds_a_module_through_the_entry_point(tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    (package / "pyproject.toml").write_text(
        textwrap.dedent("""
            [build-system]
            requires = ["hatchling"]
            build-backend = "hatchling.build"
            [project]
            name = "telo-mirror"
            version = "1.0"
            [project.entry-points."telo_jupyter.modules"]
            mirror = "telo_mirror:module"
            [tool.hatch.build.targets.wheel]
            only-include = ["telo_mirror.py"]
        """)
    )
    (package / "telo_mirror.py").write_text(
        textwrap.dedent("""
            from telo_jupyter.modules.ai import MODEL
            from telo_jupyter.plugin import Config, Kind, Module

            class Fields(Config):
                end_with: str = ""

            class Mirror:
                def __init__(self, config, context):
                    self.end = config.end_with

                async def invoke(self, request):
                    text = request["messages"][-1]["content"][::-1] + self.end
                    return {"text": text, "finishReason": "stop"}

            module = Module("mirror", [Kind("Model", "Reverses.", Mirror, Fields, extends=MODEL)])
        """)
    )
    site = tmp_path / "site"
    install = ["install", "--no-index", "--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run(
        [sys.executable, "-m", "pip", *install, package], check=True, capture_output=True
    )
    code = """
from telo_jupyter import Telo
telo = Telo()
telo.declare('''
kind: Telo.Application
metadata: {name: app}
imports: {Glass: telo-mirror/mirror@1.0}
---
kind: Mirror.Model
metadata: {name: A}
---
kind: Glass.Model
metadata: {name: B}
endWith: "!"
''')
print(telo["A"].invoke(prompt="abc"), telo["B"].invoke(prompt="abc"))
"""
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=site, text=True) == "cba cba!\n"
    )
