import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from types import MappingProxyType

import pytest

from telo_jupyter.manifest.expressions import Expression, ExpressionError
from telo_jupyter.manifest.source import Position, Source

STREAM = iter([])
SCOPE = {
    "inputs": {
        "n": 3.0,
        "tags": ("a", "b"),
        "nothing": None,
        "marker": "${{ 1 }}",
        "view": MappingProxyType({"a": 1.0}),
        "stream": STREAM,
    }
}


def expression(text):
    return Expression.interpolating(text, Position(Source(text, Path()), 0))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" ${{ inputs.tags }}\n", ["a", "b"]),
        ("${{ inputs.n }} ${{ inputs.n > 1 }}", "3 true"),
        ("<${{ inputs.nothing }}${{ inputs.tags }}>", "<a,b>"),
        ("map ${{ {'a': {'b': 1}} }}", 'map {"a":{"b":1}}'),
        ("${{ inputs.marker }}!", "${{ 1 }}!"),
        ("${{ '${{' }} x }}", "${{ x }}"),
    ],
)
def test_interpolation(text, expected):
    assert expression(text).evaluate(SCOPE) == expected


def test_a_stream_passes_through_but_cannot_be_put_into_a_text():
    assert expression("${{ inputs.stream }}").evaluate(SCOPE) is STREAM
    with pytest.raises(ExpressionError, match="cannot be put into a text"):
        expression("a ${{ inputs.stream }}").evaluate(SCOPE)


def test_reads_cover_every_marker():
    found = expression("${{ secrets.key.x }} ${{ size(inputs) }}").reads()
    assert found == [("secrets", "key"), ("inputs", None)]


@pytest.mark.parametrize(
    "path", ["inputs.n", "inputs.view", "inputs.tgas", "inputs.n.x", "input.n", "null.x"]
)
def test_a_path_gives_what_the_engine_gives(path):
    def outcome(code):
        try:
            return repr(expression("${{" + code + "}}").evaluate(SCOPE))
        except ExpressionError as error:
            return str(error), error.code

    assert outcome(path) == outcome(f"({path})")


def test_a_defaultdict_does_not_grow():
    counts = defaultdict(int)
    with pytest.raises(ExpressionError, match="no key 'x'"):
        expression("${{ counts.x }}").evaluate({"counts": counts})
    assert not counts


def test_a_path_does_not_load_the_engine_and_the_engine_leaves_python_as_it_was():
    script = """
import sys
from telo_jupyter.manifest.expressions import Expression
assert Expression.interpolating("${{ a.b }}", None).evaluate({"a": {"b": 1}}) == 1
assert "lark" not in sys.modules
limit = sys.getrecursionlimit()
assert Expression.interpolating("${{ 1 + 1 }}", None).evaluate({}) == 2
assert sys.getrecursionlimit() == limit
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
