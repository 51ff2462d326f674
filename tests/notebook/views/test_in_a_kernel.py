"""What the views show of real calls."""

import threading

import pytest

TOOLS = """%load_ext telo_jupyter
import os, ipywidgets, pandas as pd
from IPython.display import HTML, clear_output, display

os.environ["OPENAI_API_KEY"] = "kept-from-every-output"

def show():
    display("early")
    clear_output()
    display(HTML("</div><b onclick=go()>Audit</b><script>go()</script><img src=//h/a><table>"))
    display(pd.DataFrame({"key": [os.environ["OPENAI_API_KEY"]]}))
    display(ipywidgets.IntSlider())

async def later():
    display({"text/markdown": "**Soon**"}, raw=True)

def table(rows: int, columns: int):
    return pd.DataFrame([[f"r{row}."] * columns for row in range(rows)])
"""
AGENT = """%%telo
kind: AiOpenai.OpenaiModel
metadata: {name: Bot}
model: scripted
baseUrl: URL
---
kind: Ai.Agent
metadata: {name: Analyst}
model: !ref Bot
maxResultCharacters: 1500
toolProviders: [{provider: {kind: Python.Tools, functions: [show, later, table]}, approve: [later]}]
"""


@pytest.fixture
def shell(module_kernel, server):
    module_kernel.ok(TOOLS)
    module_kernel.ok(AGENT.replace("URL", server.url))
    return module_kernel


def test_what_a_tool_displays_is_in_its_card_and_harmless(shell, server):
    server.reply(tool_calls=[("show", {}), ("later", {})])
    cell = shell.ok("%ai_agent Analyst --approve all --into run Go")
    [html] = [bundle["text/html"] for bundle in cell.shown]
    for shown in "<b>Audit</b>", "<th>key</th>", "<strong>Soon</strong>", "--after run.steps[0]":
        assert shown in html
    for absent in "go()", "<img", "early", "kept-from-every-output":
        assert absent not in html
    assert html.count("<div") == html.count("</div>")
    assert not cell.of_type("clear_output")
    assert "IntSlider" in repr(cell.of_type("display_data"))
    assert shell.ok("display(1)").text == "1"


def test_a_caption_says_what_the_model_saw(shell, server):
    for rows, columns in (2, 2), (50, 10), (1, 45):
        server.reply(tool_calls=[("table", {"rows": rows, "columns": columns})])
    html = shell.ok("%ai_agent Analyst Go").shown[-1]["text/html"]
    cut = server.requests[2].body["messages"][-1]["content"]
    whole_rows = sum(line.count(".") == 10 for line in cut.split("\n"))
    assert 0 < whole_rows < 50
    for seen in "all of it", f"the first {whole_rows} rows", "the first 40 columns":
        assert f"The model saw {seen}." in html


def test_a_call_that_an_earlier_always_allowed_is_marked(shell, server):
    for _ in range(2):
        server.reply(tool_calls=[("later", {})])
    cell = shell.ok("%ai_agent Analyst Go", answers=["a"])
    first, second = cell.shown[-1]["text/html"].split("</details>")[:2]
    assert ("always allowed" in first, "always allowed" in second) == (False, True)


def test_the_reason_on_a_failed_card_holds_no_secret(shell, server):
    server.reply(tool_calls=[("table", {"rows": 1, "columns": 1})])
    server.raw(400, {"error": {"message": "The prompt is too long: kept-from-every-output"}})
    cell = shell.run("%ai_agent Analyst Go")
    assert "HTTP 400" in cell.shown[-1]["text/html"]
    assert "kept-from" not in cell.everything


def test_a_whole_answer_shows_that_it_is_awaited(shell, server):
    server.reply(threading.Event())
    cell = shell.run(
        "%ai_text Bot Hi", answers=[], interrupt_when=lambda m: "Waiting for Bot" in repr(m)
    )
    assert cell.error == "Interrupted."
    assert "Waiting" not in repr(cell.shown)


def test_a_run_that_nobody_watches_saves_only_the_answer(shell, server):
    late = threading.Event()
    server.reply(late, "Here.")
    threading.Timer(1.5, late.set).start()
    cell = shell.ok("%ai_text Bot Hi")
    assert len(cell.of_type("display_data", "execute_result")) == 1


def test_an_interrupt_is_announced_once(shell, server):
    server.reply("So far", threading.Event())
    cell = shell.run("%ai_stream Bot Hi", interrupt_when=lambda m: "So far" in repr(m))
    assert (cell.text + cell.error).lower().count("interrupted") == 1
    assert cell.text.endswith("unfinished]")
