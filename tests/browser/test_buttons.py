"""The buttons, and what is left of a run after a save, a reload or a kernel's death."""

import os
import signal
import threading
import time

import pytest
from playwright.sync_api import expect

from tests.support.lab import PATIENCE_SECONDS, Notebook

pytestmark = pytest.mark.browser
in_both = pytest.mark.parametrize("front_end", ["lab", "notebook"])

TOOLS = '''%load_ext telo_jupyter
import os, pathlib
pathlib.Path("pid").write_text(str(os.getpid()))
deleted = []

def delete(path: str):
    """Delete a file."""
    deleted.append(path)
    return f"{path} is gone"
'''
DECLARATIONS = """%%telo
kind: AiOpenai.OpenaiModel
metadata: {name: M}
model: scripted
baseUrl: URL
---
kind: Ai.Agent
metadata: {name: Tidy}
model: !ref M
toolProviders: [{provider: {kind: Python.Tools, functions: [delete]}, approve: all}]
"""
CODE = 'if a < b:\n    print("<b>")'
IMITATION = (
    '<div class="telo-output telo-approval telo-slot"><button class="telo-button" '
    'data-commandlinker-command="notebook:run-all-cells">Allow</button>'
    '<div class="highlight"><pre>x</pre></div></div>'
)


def start(lab, server, name, *cells, **how):
    """Opens a notebook and starts the first of `cells`, whose index is 2."""
    name = "-".join([name, *map(str, how.values())])
    notebook = lab.open(name, [TOOLS, DECLARATIONS.replace("URL", server.url), *cells], **how)
    notebook.run(0, 1)
    notebook.start(2)
    return notebook


def button(notebook, name, index=2):
    return notebook.cell(index).get_by_role("button", name=name)


def seen(notebook, text, index=2):
    return notebook.output(index).get_by_text(text).filter(visible=True)


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@in_both
def test_approvals_stop_and_code_work_from_the_keyboard(lab, server, front_end):
    server.reply(IMITATION, tool_calls=[("delete", {"path": IMITATION})])
    for path in "draft", "notes", "logs":
        server.reply(tool_calls=[("delete", {"path": path})])
    server.reply(f"```python\n{CODE}\n```\n\nAnd then", threading.Event())
    notebook = start(lab, server, "keys", "%ai_agent Tidy Go", "deleted", front_end=front_end)
    keyboard, output = notebook.page.keyboard, notebook.output(2)

    expect(output.locator(".telo-live button")).to_have_text(["Allow", "Always", "Deny"])
    expect(output.locator("[data-commandlinker-command]")).to_have_count(0)
    expect(output.locator("input.jp-Stdin-input")).to_be_focused()
    keyboard.press("Shift+Tab")
    expect(button(notebook, "Deny this call")).to_be_focused()
    keyboard.press("Enter")
    for path, name in ("draft", "Allow this call"), ("notes", "Always allow"):
        output.get_by_role("group", name=path).get_by_role("button", name=name).press("Space")
    expect(seen(notebook, "And then")).to_be_visible()
    expect(output.locator("input.jp-Stdin-input")).to_have_count(0)

    button(notebook, "Stop this run").press("Enter")
    notebook.wait()
    expect(notebook.cell(2).locator(".telo-stop, .telo-approval")).to_have_count(0)
    notebook.run(3)
    expect(notebook.output(3)).to_contain_text("['draft', 'notes', 'logs']")

    notebook = lab.reopen(notebook)
    lab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    button(notebook, "Copy this code").last.press("Enter")
    notebook.page.wait_for_function(
        "navigator.clipboard.readText().then(t => window.t = t) && window.t"
    )
    assert notebook.page.evaluate("t") == CODE
    button(notebook, "Insert below").last.press("Enter")
    inserted = notebook.save().cells[3]
    assert (inserted.source, inserted.execution_count) == (CODE, None)
    notebook.close()


@in_both
def test_a_run_outlives_reloads_and_a_draft_outlives_the_kernel(lab, server, front_end):
    gate = threading.Event()
    server.reply("Looking.", tool_calls=[("delete", {"path": "draft"})])
    server.reply("All", gate, " tidy.")
    cells = [
        "%ai_agent Tidy Go",
        "%ai_stream M Hi\npathlib.Path('ended').touch()",
        "%ai_stream M Hi",
    ]
    notebook = start(lab, server, "reload", *cells, front_end=front_end)

    # At an approval, with nothing saved.
    expect(button(notebook, "Allow this call")).to_be_visible()
    notebook.reload()
    expect(seen(notebook, "Looking.")).to_be_visible()
    expect(seen(notebook, 'Run delete({"path": "draft"})?')).to_be_visible()
    button(notebook, "Allow this call").click()
    expect(seen(notebook, "draft is gone").first).to_be_visible()
    gate.set()
    expect(seen(notebook, "All tidy.")).to_be_visible()
    expect(notebook.cell(2).locator(".telo-draft, .telo-stop")).to_have_count(0)
    expect(notebook.prompt(2)).to_have_text("[3]:")

    # The answer ends while no page is there.
    gate, ended = threading.Event(), lab.folder / "ended"
    ended.unlink(missing_ok=True)
    server.reply("Half", gate, " and half.")
    notebook.start(3)
    expect(seen(notebook, "Half", 3)).to_be_visible()
    notebook.reload(meanwhile=lambda: (gate.set(), until(ended.exists)))
    expect(seen(notebook, "Half and half.", 3)).to_be_visible()
    expect(notebook.output(3)).not_to_contain_text("Unfinished")
    expect(notebook.prompt(3)).to_have_text("[4]:")

    # So much arrives at once that the draft which the kernel sends is far behind.
    server.reply("Many words. " * 15_000, "\n\nThe last that came", threading.Event())
    notebook.start(4)
    expect(seen(notebook, "The last that came", 4)).to_be_visible()
    os.kill(int((lab.folder / "pid").read_text()), signal.SIGKILL)
    expect(seen(notebook, "Unfinished", 4)).to_be_visible()
    expect(notebook.page.locator(".telo-stop")).to_have_count(0)
    assert "The last that came" in str(notebook.save().cells[4].outputs)
    notebook.close()


def test_stop_ends_a_batch_and_its_rows_can_be_had(lab, server):
    server.reply("first")
    server.reply(threading.Event())
    cells = ["%%ai_map M ['a','b'] --concurrency 1\nSay ${{ row }}", "%telo last"]
    notebook = start(lab, server, "batch", *cells)
    until(server.waiting.is_set)
    button(notebook, "Stop this run").click()
    notebook.wait()
    notebook.run(3)
    expect(notebook.output(3)).to_contain_text("first")
    notebook.close()


def test_without_the_extension_there_is_no_button_and_a_save_holds_the_run(lab, server):
    server.reply("Looking.", tool_calls=[("delete", {"path": "draft"})])
    notebook = start(lab, server, "plain", "%ai_agent Tidy Go", extension=False)
    expect(notebook.output(2).locator(".jp-Stdin-prompt")).to_contain_text("draft")
    expect(notebook.output(2).locator(".telo-draft")).to_contain_text("Looking.")
    expect(seen(notebook, "Looking.")).to_have_count(1)
    expect(seen(notebook, "Unfinished")).to_have_count(0)
    expect(notebook.output(2).locator("button")).to_have_count(0)
    notebook.save()
    notebook.close()

    # Trusted, and with a new kernel, which does not know the widget.
    notebook = Notebook(lab, notebook.name, kernel=True, extension=False)
    expect(notebook.output(2)).to_contain_text("model not found")
    expect(seen(notebook, "model not found")).to_have_count(0)
    expect(seen(notebook, "Unfinished")).to_be_visible()
    expect(seen(notebook, "Looking.")).to_be_visible()
    notebook.close()
