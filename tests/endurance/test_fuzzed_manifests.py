import asyncio
import json
import re
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from ruamel.yaml import YAML, MappingNode, SequenceNode

from telo_jupyter import Telo, TeloError
from telo_jupyter.api.handle import resource_of
from telo_jupyter.runtime.execute import bridge
from tests.endurance.mutation import Findings, mutated, slots
from tests.endurance.support import size

HERE = Path(__file__).parent
# What has one of these is declared, which starts nothing, and is never called.
REACHES_OUT = re.compile("local|openai|anthropic|mcp", re.IGNORECASE)
MODEL = """
kind: Telo.Definition
metadata: {name: Scripted}
extends: Ai.Model
controllers: ["python:Shouter"]
---
kind: Self.Scripted
metadata: {name: M}
"""
WORDS = """
null true false 0 -1 1.5 1e400 .nan .inf 99999999999999999999999 '' [] {} [[]] [null]
M Self.M Self. Ai. . a.b.c Telo.Application ./ ./lib.yaml ./note.txt '*' '**x' '('
"""
ODD = [
    *WORDS.split(),
    *['"\\0"', '"\\ud800"', '"./\\0"', "x" * 300, "./" + "x" * 300, "'#'", "'#/nowhere'"],
    *["!ref M", "!ref Nope", "!ref Self.", "!ref Assert.equals", "!ref Birds.Polly", "!ref Base"],
    *["!include-text note.txt", "!include-bytes note.txt", "!include-text nope", "{kind: 1}"],
    *["!cel '1'", "!cel 'null'", "!cel '[1]'", "!cel \"{'a': 1}\"", "!cel \"b'x'\"", "!cel 1/0"],
    *["!cel 0.0/0.0", "!cel resources.M", "!cel inputs", "!cel self", "!cel secrets.mine"],
    *["!cel \"duration('1s')\"", "!cel 'true'", "!cel \"'a'\"", "'${{ 1 + }}'", "'a ${{ 1 }}'"],
    *[{"kind": "Self.Scripted"}, {"kind": "Run.Value", "value": "1"}, {"$ref": "'#'"}],
]
INPUTS = {"count": 2, "codes": ["AB"], "a": 1}


class Shouter:
    def __init__(self, config):
        pass

    async def invoke(self, request):
        tools = request.get("tools", ())
        calls = [{"name": tool["name"], "arguments": {"a": 1}} for tool in tools]
        return {"text": '{"a": 1}', "finishReason": "stop", "toolCalls": calls, "usage": USAGE}


USAGE = {"promptTokens": 1, "completionTokens": 1, "totalTokens": 2}


def add(a: int = 0) -> int:
    return a + 1


def tree_of(node):
    """Dicts and lists, whose leaves are YAML text."""
    if isinstance(node, MappingNode):
        return {key.value: tree_of(value) for key, value in node.value}
    if isinstance(node, SequenceNode):
        return [tree_of(item) for item in node.value]
    is_bare = not node.style and re.fullmatch(r"[\w./-]+", node.value)
    tag = f"{node.tag} " * str(node.tag).startswith("!")
    return tag + (node.value if is_bare else json.dumps(node.value))


def text_of(tree):
    if isinstance(tree, dict):
        return "{" + ", ".join(f"{json.dumps(k)}: {text_of(v)}" for k, v in tree.items()) + "}"
    return f"[{', '.join(map(text_of, tree))}]" if isinstance(tree, list) else tree


def documents(text):
    return [tree_of(node) for node in YAML(typ="safe", pure=True).compose_all(text)]


def applications():
    """Each is the documents of a cell, and of the files that it reads."""
    library, more, first, *own = (HERE / "manifests.yaml").read_text().split("# ====\n")
    found = [[documents(first), documents(library), documents(more)]]
    found += [[documents(cell)] for cell in own]
    found *= 4
    for page in sorted((HERE.parents[1] / "docs").glob("*.md")):
        cells = re.findall(r"(?ms)^```yaml\n%%telo\n(.*?)^```", page.read_text("utf-8"))
        for text in [*cells, "---\n".join(cells)] if cells else ():
            scripted = text.replace("Local.Model", "Self.Scripted")
            found += [[documents(each)] for each in dict.fromkeys([text, scripted])]
    return found


async def call(handle):
    # A damaged loop or retry may rightly take for ever, but it must give way.
    with suppress(TimeoutError):
        async with asyncio.timeout(1):
            is_asked = hasattr(resource_of(handle), "answer")
            await handle.ainvoke(**({"prompt": "Hi"} if is_asked else INPUTS))


def test_a_damaged_manifest_raises_only_our_errors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FUZZED_WORD", "a-long-secret")
    (tmp_path / "note.txt").write_text("A note.")
    warnings.simplefilter("ignore")
    originals, findings = applications(), Findings()
    keys = sorted({key for _, key in slots(originals) if isinstance(key, str)} | {"$ref", ""})
    values = ODD * 8 + [parent[key] for parent, key in slots([each[0] for each in originals[:4]])]
    for chance in findings.seeds(size(300, 10_000)):
        files = mutated(chance.choice(originals), chance, values, keys)
        texts = ["\n---\n".join(map(text_of, file)) for file in files if isinstance(file, list)]
        cell, library, more, *_ = [*texts, "", "", ""]
        (tmp_path / "lib.yaml").write_text(library)
        (tmp_path / "more.yaml").write_text(more)
        example = "\n# ====\n".join(texts)
        with Telo({"Shouter": Shouter, "Shout": Shouter, "add": add}) as telo:
            telo.declare(MODEL)
            with findings.of(example):
                telo.declare(cell)
                if not REACHES_OUT.search(example):
                    use(telo, chance, partial(findings.of, example))


def use(telo, chance, attempt):
    for name in telo:
        handle = telo[name]
        with attempt():
            handle.preview(prompt="Hi")
        with attempt():
            handle.snapshot()
        with attempt():
            asyncio.run(call(handle))
    with attempt():
        asyncio.run(run_targets(telo))
    with attempt():
        if chance.random() < 0.3:
            telo.export("exported.yaml", overwrite=True)
        else:
            telo.remove(chance.choice(list(telo)))


async def run_targets(telo):
    with suppress(TimeoutError):
        async with asyncio.timeout(1):
            await bridge.arun(telo.runtime.run_targets)


APPLICATION = "kind: Telo.Application\nmetadata: {name: app}\n"
TYPE = "kind: Telo.JsonSchema\nmetadata: {name: T%s}\n"
RARE = {
    "too long|No file": APPLICATION + f"include: [{'x' * 300}/*]",
    "include: .loop": APPLICATION + "include: [loop]",
    "B: ./loop": APPLICATION + "imports: {B: ./loop}",
    "text loop": "kind: Run.Value\nmetadata: {name: V}\nvalue: !include-text loop",
    "not a URI": TYPE % 0 + "schema: {$schema: 'x://['}",
    "not a .regex": TYPE % 0 + "schema: {pattern: 'a{999999999}'}",
    "defs.n.type": TYPE % 0 + "schema: {$defs: {n: {type: whole}}}",
    "too deeply": "---\n".join(f"{TYPE % n}schema: {{}}\nextends: T{n + 1}\n" for n in range(999)),
}


@pytest.mark.parametrize("said", RARE)
def test_what_chance_seldom_makes_is_refused(telo, tmp_path, said):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(TeloError, match=said):
        telo.declare(RARE[said])
