import pytest

from tests.support.scripted import calls, scripted


@pytest.fixture
def returned(telo, names):
    """The call of a tool, after an agent has run it."""

    def run(make):
        names["tool"] = make
        scripted(telo, calls(("tool", {})), "ok")
        telo.declare(
            "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\n"
            "toolProviders: [{provider: {kind: Python.Tools, functions: [tool]}}]"
        )
        return telo["A"].invoke(prompt="x").steps[0].calls[0]

    return run
