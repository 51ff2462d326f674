"""Notebook 7, terminal IPython, nbconvert and papermill."""

import json
import os
import re
import subprocess
import sys
import threading

import nbformat
import pexpect
import pytest
from playwright.sync_api import expect

from tests.modules.mcp.servers.support import eventually
from tests.support.lab import Lab

TOOL = "def shout(word: str) -> str: return word.upper() + '!'"


def declaration(url):
    return f"""%%telo
kind: AiOpenai.OpenaiModel
metadata: {{name: M}}
model: m
baseUrl: {url}
---
kind: Ai.Agent
metadata: {{name: Agent}}
model: !ref M
toolProviders: [{{provider: {{kind: Python.Tools, functions: [shout]}}, approve: all}}]"""


def script_a_tool_call(server):
    server.reply(tool_calls=[("shout", {"word": "hey"})])
    server.reply("It was loud.")


def notebook(folder, cells):
    document = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells])
    document.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    nbformat.write(document, folder / "demo.ipynb")


def environment(folder):
    return os.environ | {"IPYTHONDIR": str(folder / ".ipython")}


@pytest.mark.browser
def test_notebook_7_streams_stops_asks_and_saves(server, tmp_path):
    asks = ["%ai_stream M Tell me", "%ai_agent Agent Shout"]
    notebook(tmp_path, [f"%load_ext telo_jupyter\n{TOOL}", declaration(server.url), *asks])
    server.reply("So **far**", threading.Event())
    script_a_tool_call(server)
    with Lab(tmp_path) as lab:
        page = lab.context.new_page()
        frames = []
        page.on("websocket", lambda socket: socket.on("framereceived", lambda f: frames.append(f)))
        page.goto(f"{lab.url}notebooks/demo.ipynb?token={lab._token}")
        # A cell that is run before the kernel has answered is passed over.
        eventually(lambda: page.wait_for_timeout(50) or "kernel_info_reply" in repr(frames))
        assert page.locator("body").get_attribute("data-notebook") == "notebooks"
        expect(page.locator('.jp-Notebook-ExecutionIndicator[data-status="idle"]')).to_be_attached()
        cells = page.locator(".jp-Notebook .jp-Cell")

        def run(index):
            expect(cells.nth(index)).to_contain_class("jp-mod-active")
            page.get_by_role("button", name="Run this cell and advance").click()
            return cells.nth(index).locator(".jp-Cell-outputArea")

        run(0)
        expect(cells.first.locator(".jp-InputPrompt")).to_have_text("[1]:")
        expect(run(1)).to_contain_text("Ai.Agent")
        streamed = run(2)
        expect(streamed.locator(".telo-live strong")).to_have_text("far")
        page.get_by_role("button", name="Interrupt the kernel").click()
        expect(streamed).to_contain_text("Interrupted.")
        expect(streamed.locator("strong")).to_have_text("far")
        assert server.hung_up.wait(60)
        trace = run(3)
        trace.locator("input.jp-Stdin-input").fill("y")
        trace.locator("input.jp-Stdin-input").press("Enter")
        expect(cells.nth(3).locator(".jp-InputPrompt")).to_have_text("[4]:")
        expect(trace).to_contain_text("HEY!")
        with page.expect_response(lambda response: response.request.method == "PUT"):
            page.get_by_role("button", name="Save and create checkpoint").click()
    saved = json.dumps(nbformat.read(tmp_path / "demo.ipynb", 4).cells)
    assert ("It was loud." in saved, "widget-view" in saved) == (True, False)


def test_terminal_ipython(server, tmp_path):
    shell = pexpect.spawn(
        sys.executable,
        ["-m", "IPython", "--no-banner", "--colors=nocolor", "--no-confirm-exit"],
        cwd=tmp_path,
        env=environment(tmp_path) | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"},
        encoding="utf-8",
        timeout=120,
        dimensions=(50, 200),
    )
    prompts = iter(range(2, 99))

    def enter(text, *, pasted=False):
        shell.send(f"\x1b[200~{text}\n\x1b[201~\r\r" if pasted else text.replace("\n", "\r") + "\r")

    def finished():
        shell.expect(rf"In \[(\x1b\[[\d;]*m)*{next(prompts)}\D")
        return shell.before

    with shell:
        shell.expect(r"In \[")
        enter("%load_ext telo_jupyter")
        finished()
        enter("from string import capwords; shout = lambda word: capwords(word) + '!'")
        finished()
        enter(declaration(server.url), pasted=True)
        assert "Uses" in finished()

        # Typed line by line, and ended by two empty lines.
        enter(
            "%%telo\nkind: Telo.Application\nmetadata: {name: app}\n"
            "secrets: {key: {env: A_TYPED_KEY, type: string}}\n---\n"
            "kind: AiOpenai.OpenaiModel\nmetadata: {name: Locked}\nmodel: m\n"
            f"baseUrl: {server.url}\napiKey: !cel secrets.key\n\n"
        )
        assert "Kind" in finished()
        enter("%ai_text Locked Who is there?")
        shell.expect("hidden, and never saved")
        assert shell.waitnoecho()
        enter("open-sesame")
        assert "open-sesame" not in finished()
        assert server.requests[-1].headers["Authorization"] == "Bearer open-sesame"

        server.reply("So far", threading.Event())
        enter("%ai_stream M --into r Tell me")
        shell.expect("So far")
        shell.sendintr()
        stopped = finished()
        assert ("Interrupted." in stopped, "Traceback" in stopped) == (True, False), stopped
        assert server.hung_up.wait(60)
        enter("print(r.text.upper())")
        assert "SO FAR" in finished()

        script_a_tool_call(server)
        enter("%ai_agent Agent Shout")
        shell.expect_exact('Run shout({"word": "hey"})?')
        enter("y")
        trace = finished()
        assert (trace.count("Hey!"), trace.count("It was loud.")) == (1, 1), trace

        enter("%telo usage")
        assert "Locked" in finished()
        enter("exit")
        shell.expect(pexpect.EOF)
        assert "Traceback" not in shell.before


@pytest.mark.parametrize(
    "command",
    [
        "nbconvert --execute --to notebook demo.ipynb --output done.ipynb",
        "papermill --no-progress-bar demo.ipynb done.ipynb",
    ],
    ids=["nbconvert", "papermill"],
)
@pytest.mark.slow
def test_an_unattended_run_saves_every_answer(command, server, tmp_path):
    asks = [
        "%ai_stream M Say **this**",
        "%ai_agent Agent --approve all Shout",
        "%ai_agent Agent Shout",
        "%ai_map M range(3) Row ${{ row }}",
    ]
    notebook(tmp_path, [f"%load_ext telo_jupyter\n{TOOL}", declaration(server.url), *asks])
    server.reply("Said ", "**this**")
    script_a_tool_call(server)
    script_a_tool_call(server)
    for words in (command, "nbconvert --to html --no-input done.ipynb"):
        done = subprocess.run(
            [sys.executable, "-m", *words.split()],
            cwd=tmp_path,
            env=environment(tmp_path),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
    assert "widget-view" not in json.dumps(nbformat.read(tmp_path / "done.ipynb", 4).cells)
    page = (tmp_path / "done.html").read_text("utf-8")
    # These tools also keep the last state of each widget, in a script that shows nothing.
    page = re.sub(r"(?s)<script.*?</script>", "", page)
    for shown in ("<strong>this</strong>", "HEY!", "nobody is there", "Row 2"):
        assert shown in page
    assert page.count("<strong>this</strong>") == 1
