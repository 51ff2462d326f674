"""Damaged lines of the magics, and damaged replies of a server."""

import json

import pytest
from IPython.core.interactiveshell import InteractiveShell

from telo_jupyter.notebook.ast_transformers import ShowOnce
from telo_jupyter.notebook.extension import MAGICS, Magic
from telo_jupyter.notebook.magics import context
from telo_jupyter.notebook.views import answer
from tests.endurance.mutation import Findings, mutated, slots
from tests.endurance.support import size
from tests.support.chat_server import Request
from tests.support.protocols import SERVERS
from tests.support.scripted import scripted

WORDS = """
--into --system -o --after --schema --raw --dry-run --approve --encode --resume -- --concurrency
--max-total-tokens all r row rows M Agent Wire r.steps[0] r.messages
${{ }} { } {r} ( ) [ ] ' " “ ” \\ # ? = , * lambda: yield await 0 -1 1e999 None
"""
PIECES = [
    *WORDS.split(),
    *["\n", "\r", "\t", "\0", "\ud800", "\u2028", "é", "٣", "—raw", "9" * 5000, "(" * 300],
    *["${{ r }}", "${{ row }}", "${{ rows }}", "${{ loop }}", "${{ 1/0 }}", "${{ b'\\xff' }}"],
    *["${{ {1: {2}} }}", "${{ 10**5000 }}", "${{ float('nan') }}", "${{ '\\ud800' }}"],
    *["-o a=${{ loop }}", "-o a=${{ int }}", "-o a=1e999", "-o maxTokens=-1", "-o a={1:(2,)}"],
    *["--schema {}", "--schema int", "--schema {'type':1}", "--schema {'$ref':'#'}"],
    *["--schema loop", "--schema {1:2}", "--schema {'pattern':'('}", "--after r", "--after rows"],
    *["--after loop", "--after [{}]", "--resume r", "--resume rows", "--encode Wire"],
]
STARTS = [
    ("ai_text", "M"),
    ("ai_stream", "M"),
    ("ai_agent", "Agent"),
    ("ai_map", "M rows"),
    ("ai_map", "M"),
]
OTHERS = """
kind: Ai.Agent
metadata: {name: Agent}
model: !ref M
---
kind: Sse.Encoder
metadata: {name: Wire}
"""


def test_a_damaged_prompt_raises_only_our_errors(telo, monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setattr(context, "current", lambda: telo)
    shell, findings, loop = InteractiveShell(user_ns={}), Findings(), []
    telo.runtime.namespace = shell.user_ns
    scripted(telo)
    telo.declare(OTHERS)
    telo.record("answers.jsonl")
    show_once, first = ShowOnce(shell, MAGICS), telo["M"].invoke(prompt="Hi")
    loop.append(loop)
    for chance in findings.seeds(size(500, 30_000)):
        shell.user_ns.update(r=first, rows=["a", None], loop=loop)
        magic, start = chance.choice(STARTS)
        line, cell = (
            "".join(chance.choice(["", " ", " "]) + p for p in chance.choices(PIECES, k=count))
            for count in (chance.randrange(4), chance.randrange(3))
        )
        with findings.of(f"%%{magic} {start} {line!a:.200}\n{cell!a:.200}"):
            Magic(magic, shell, show_once)(f"{start} {line}", cell or None)


ODD = [
    *[None, True, False, 0, -1, 1, 1.5, 10**30, float("inf"), float("nan")],
    *["", "x", "\0", "\ud800", "{", "null", "<think>", "</think>", "error", "length", "[DONE]"],
    *[[], {}, [[]], [None], [{}], {"type": {}}, {"type": []}, {"error": {}}],
]
AGENT = """
kind: Ai.Agent
metadata: {name: Agent}
model: !ref M
maxSteps: 2
toolProviders: [{provider: {kind: Python.Tools, functions: [peek]}}]
"""


def peek(row: int) -> str:
    return "A row."


def bodies(server):
    """A good reply, streamed and whole, each as a list of JSON documents."""
    for stream in (True, False):
        server.reply("Nine", " rows.", reasoning="Count.", tool_calls=[("peek", {"row": 1})])
        body = server._respond(Request("", {}, {"stream": stream}))[2]
        pieces = [body] if isinstance(body, str) else body
        yield [json.loads(p[p.index("{") :]) for p in pieces if "{" in p]


@pytest.mark.parametrize("api", SERVERS)
def test_a_damaged_reply_raises_only_our_errors(api, telo, names):
    names["peek"], findings = peek, Findings()
    with SERVERS[api]() as server:
        telo.declare(f"{server.declaration('M')}\n---{AGENT}")
        telo.record("answers.jsonl", "refresh")
        streamed, whole = bodies(server)
        places = list(slots([streamed, whole]))
        keys = sorted({key for _, key in places if isinstance(key, str)} | {"error", "refusal"})
        values = ODD * 4 + [parent[key] for parent, key in places]
        for chance in findings.seeds(size(100, 4_000)):
            if chance.random() < 0.7:
                events = mutated(streamed, chance, values, keys)
                body = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
            else:
                body = "".join(map(json.dumps, mutated(whole, chance, values, keys))).encode()
            if chance.random() < 0.2:
                cut = chance.randrange(len(body) + 1)
                body = body[:cut] + chance.randbytes(chance.randrange(3)) + body[cut + 1 :]
            server.requests.clear()
            server.raw(chance.choice([200] * 9 + [400]), body)
            stream = telo["Agent"].stream(prompt=str(chance.random()))
            with findings.of(body):
                list(stream)
            result = stream.result
            with findings.of(body):
                shown = [answer.html(result), answer.plain(result)]
                json.dumps(shown, ensure_ascii=False).encode()
                json.dumps(result.to_dict(), allow_nan=False)
