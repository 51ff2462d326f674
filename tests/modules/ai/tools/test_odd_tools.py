"""Tools that log, hold keys, block, or raise what is no ordinary exception."""

import asyncio
import gc
import json
import logging
import sys
import weakref
from dataclasses import dataclass

import pandas as pd
import pytest
from matplotlib.figure import Figure

from tests.support.scripted import calls, scripted

KEY = "sk-tool-0123456789abcdefghij"


@pytest.fixture
def agent(telo, names):
    def make(tool):
        names["tool"] = tool
        scripted(telo, calls(("tool", {})), "Done.")
        telo.runtime.environment.protect(KEY)
        telo.declare(
            "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\n"
            "toolProviders: [{provider: {kind: Python.Tools, functions: [tool]}}]"
        )
        return telo["A"]

    return make


def the_call(bot):
    result = bot.invoke(prompt="Go.")
    assert result.text == "Done."
    return result.steps[0].calls[0]


def test_no_secret_is_in_what_a_tool_writes_or_logs(agent, capsys):
    log = logging.Logger("made before the call")
    log.addHandler(logging.StreamHandler())

    def tool():
        sys.stdout.writelines([KEY[:9], KEY[9:], "\n"])
        print(KEY, file=sys.stderr)
        log.warning("GET /?key=%s", KEY)
        print(KEY[:5], end="", file=sys.stderr)

    assert the_call(agent(tool)).printed == "sk-[secret]\n"
    assert capsys.readouterr() == ("sk-[secret]\n", "sk-[secret]\nGET /?key=sk-[secret]\nsk-to")
    assert "write" not in vars(sys.stdout) | vars(sys.stderr)


def test_no_secret_is_in_a_tables_header_or_in_a_cell_that_is_cut(agent):
    call = the_call(agent(lambda: pd.DataFrame({KEY: ["x" * 180 + KEY]})))
    assert KEY[:8] not in repr([call.content, call.table])


def test_a_key_in_a_parameters_default_is_used_and_not_sent(agent):
    def tool(city="Porto", api_key="hunter2hunter2", db: str = "postgres://me:pass1@db/x"):
        return len(api_key + db)

    bot = agent(tool)
    properties = bot.preview(prompt="Go.")["tools"][0]["parameters"]["properties"]
    assert json.dumps(properties).count("default") == 1
    assert (properties["city"]["default"], the_call(bot).content) == ("Porto", "38")


class Panic(BaseException):
    """As polars and other Rust libraries raise."""


def panics():
    raise Panic("index out of bounds")


def finds_nothing():
    return next(iter([]))


async def awaits_a_cancelled_task():
    task = asyncio.create_task(asyncio.Event().wait())
    task.cancel()
    await task


@pytest.mark.parametrize(
    ("tool", "told"),
    [
        (panics, "Error: Panic('index out of bounds')"),
        (finds_nothing, "Error: StopIteration()"),
        (awaits_a_cancelled_task, "Error: CancelledError()"),
    ],
)
def test_any_failure_of_a_tool_goes_back_to_the_model(agent, tool, told):
    call = the_call(agent(tool))
    assert (call.state, call.content) == ("failed", told)
    assert f"in {tool.__name__}()" in call.origin


def test_the_axes_of_one_figure_are_one_image(agent):
    content = the_call(agent(lambda: Figure(figsize=(1, 1)).subplots(1, 2))).content
    assert [part["type"] for part in content] == ["text", "image"]


def test_a_failed_tools_data_is_freed_without_the_collector(agent):
    made = []

    def tool():
        frame = pd.DataFrame({"x": [1]})
        made.append(weakref.ref(frame))
        return frame["nope"]

    gc.disable()
    try:
        assert agent(tool).invoke(prompt="x").steps[0].calls[0].state == "failed"
        assert made[0]() is None
    finally:
        gc.enable()


def test_a_frozen_exception_reaches_the_model(agent):
    @dataclass(frozen=True)
    class SoldOutError(Exception):
        item: str

    def tool():
        raise SoldOutError("rye")

    assert agent(tool).invoke(prompt="x").steps[0].calls[0].content == "Error: SoldOutError: rye"


def test_tools_in_a_batch_have_their_garbage_collected_as_usual(agent):
    seen = []
    agent(lambda: seen.append(gc.get_threshold())).map(["x"], prompt=str)
    assert seen == [gc.get_threshold()]
