import matplotlib.pyplot as plt
import pandas as pd
import pytest

from tests.support.scripted import calls, scripted


@pytest.fixture(autouse=True)
def no_figures():
    plt.switch_backend("agg")
    plt.close("all")
    yield
    plt.close("all")


def chart():
    return pd.Series([1, 3, 2]).plot()


async def async_chart():
    return chart()


def after_closing_all():
    plt.close("all")
    return chart()


@pytest.mark.parametrize("tool", [chart, async_chart, lambda: {"chart": chart()}])
def test_a_second_chart_is_not_drawn_over_the_first(returned, tool):
    assert returned(tool).content == returned(tool).content
    assert plt.get_fignums() == []


def test_calls_that_run_together_each_get_a_figure(telo, names, returned):
    alone = returned(chart).content
    scripted(telo, calls(*[("tool", {})] * 3), "ok")
    telo.declare(
        "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\n"
        "toolProviders: [{provider: {kind: Python.Tools, functions: [tool]}, parallel: true}]"
    )
    assert [call.content for call in telo["A"].invoke(prompt="x").steps[0].calls] == [alone] * 3
    assert plt.get_fignums() == []


def test_the_figures_that_were_open_stay_as_they_were(returned):
    alone = returned(chart).content
    mine, _ = pd.Series([5, 0]).plot(), plt.figure()
    plt.figure(mine.figure)
    assert returned(chart).content == alone
    assert returned(lambda: "no chart").content == "no chart"
    assert returned(lambda: plt.gcf()).content == returned(lambda: mine).content != alone
    assert (plt.get_fignums(), plt.gcf(), len(mine.lines)) == ([1, 2], mine.figure, 1)


def test_a_chart_that_takes_a_closed_figures_number_is_the_tools_own(returned):
    plt.figure()
    assert returned(after_closing_all).content[0]["type"] == "image"
    assert plt.get_fignums() == []


def test_a_returned_chart_is_not_shown_again_under_the_trace(kernel):
    kernel.ok(
        "import pandas as pd\n"
        "from tests.support.scripted import calls, scripted\n"
        "def chart(): return pd.Series([1, 3, 2]).plot()\n"
        "from telo_jupyter import current; telo = current()\n"
        "scripted(telo, calls(('chart', {})), calls(('chart', {})), 'ok', name='Draws');"
    )
    kernel.ok(
        "%%telo\nkind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref Draws\n"
        "toolProviders: [{provider: {kind: Python.Tools, functions: [chart]}}]"
    )
    outputs = kernel.ok("pd.Series([5, 0]).plot()\n%ai_agent A --into run Draw").everything
    assert outputs.count("<Figure size") == 1
    kernel.ok("assert run.steps[0].calls[0].content == run.steps[1].calls[0].content")
