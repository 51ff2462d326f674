import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

TOOLS = '''%load_ext telo_jupyter
import pathlib, time
import pandas as pd

deleted = []

def cities():
    """The cities and their people."""
    return pd.DataFrame({"city": ["Porto", "Braga"], "people": [231800, 193333]})

def recount():
    """Count again."""
    print("Counting heads")
    while not pathlib.Path("counted").exists():
        time.sleep(0.02)
    return "All present"

def delete(path: str):
    """Delete a file."""
    deleted.append(path)
    return f"{path} is gone"
'''
AGENT = """%%telo
kind: Ai.Agent
metadata: {name: Analyst}
model: {kind: AiOpenai.OpenaiModel, model: scripted, baseUrl: "URL"}
maxSteps: 20
toolProviders:
  - provider: {kind: Python.Tools, functions: [cities, recount, delete]}
    approve: [delete]
"""


def start_agent(lab, server, name):
    (lab.folder / "counted").unlink(missing_ok=True)
    cells = [TOOLS, AGENT.replace("URL", server.url), "%ai_agent Analyst Go", "deleted"]
    notebook = lab.open(name, cells)
    notebook.run(0, 1)
    notebook.start(2)
    return notebook


def test_steps_appear_as_they_happen_ask_for_approval_and_are_saved(lab, server):
    server.reply(tool_calls=[("cities", {})])
    server.reply("Checking.", tool_calls=[("recount", {})])
    server.reply(tool_calls=[("delete", {"path": "draft"})])
    server.reply(tool_calls=[("delete", {"path": "census"})])
    server.reply("Porto is **larger**.")
    notebook = start_agent(lab, server, "agent")
    output = notebook.output(2)
    live = notebook.live(2)
    cards = live.locator("details")

    expect(output).to_contain_text("Counting heads")
    expect(live.get_by_text("running", exact=True)).to_be_visible()
    expect(output).to_contain_text("2 of at most 20 steps")
    expect(cards.first.locator("summary")).to_contain_text("cities() → 2 rows × 2 columns")
    braga = output.get_by_role("cell", name="Braga")
    expect(braga).to_be_hidden()
    cards.first.locator("summary").click()

    (lab.folder / "counted").touch()
    for path, answer in ("draft", "y"), ("census", "n"):
        expect(output.locator(".telo-call-line", has_text=path)).to_contain_text("waiting for")
        expect(output.locator(".jp-Stdin-prompt").last).to_contain_text(path)
        expect(braga).to_be_visible()
        notebook.answer(2, answer)
    notebook.wait()
    notebook.run(3)
    expect(notebook.output(3)).to_contain_text("['draft']")

    output = lab.reopen(notebook).output(2)
    expect(output.locator("summary")).to_contain_text(
        ["cities()", "recount() → All present", "draft is gone", 'delete(path="census") · denied']
    )
    expect(output.get_by_text("did not allow this call")).to_be_visible()
    expect(output.get_by_text("Porto is larger.")).to_be_visible()
    expect(output.get_by_text("Counting heads")).to_be_hidden()
    output.locator("summary").nth(1).click()
    expect(output.get_by_text("Counting heads")).to_be_visible()


def test_a_slow_tool_after_many_quick_ones_is_shown_and_can_be_interrupted(lab, server):
    for _ in range(15):
        server.reply(tool_calls=[("cities", {})])
    server.reply(tool_calls=[("recount", {})])
    notebook = start_agent(lab, server, "burst")
    expect(notebook.output(2)).to_contain_text("Counting heads")
    expect(notebook.live(2).locator("summary")).to_have_count(15)

    notebook.interrupt()
    notebook.wait()
    saved = notebook.output(2).locator(".telo-output")
    expect(saved.locator("summary").last).to_contain_text("recount() · unfinished")
    expect(saved.get_by_text("Counting heads")).to_be_visible()
    notebook.close()


def test_a_box_left_by_an_interrupted_run_approves_nothing(lab, server):
    server.reply(tool_calls=[("delete", {"path": "draft"})])
    server.reply(tool_calls=[("delete", {"path": "census"})])
    server.reply("Left alone.")
    ask = "%ai_agent Analyst Go"
    cells = [TOOLS, AGENT.replace("URL", server.url), ask, ask, "deleted"]
    notebook = lab.open("stale", cells, extension=False)  # The extension removes such a box.
    notebook.run(0, 1)
    notebook.start(2)
    expect(notebook.output(2).locator(".jp-Stdin-prompt")).to_contain_text("draft")
    notebook.interrupt()
    notebook.wait()

    notebook.start(3)
    expect(notebook.output(3).locator(".jp-Stdin-prompt")).to_contain_text("census")
    notebook.answer(2, "y")
    notebook.answer(3, "n")
    notebook.wait()
    notebook.run(4)
    expect(notebook.output(4)).to_contain_text("[]")
    notebook.close()
