"""Real JupyterLab and Notebook 7 on loopback, driven in Chromium.

with Lab(folder) as lab:
    notebook = lab.open("demo", ["%load_ext telo_jupyter", "%ai_stream Bot Hello"])
    notebook.run(0)
    notebook.start(1)  # does not wait
    expect(notebook.output(1)).to_contain_text("Hello")
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

from tests.support import chromium

PATIENCE_SECONDS = 120
_PREBUILT = Path(__file__).parents[2] / "labextension" / "prebuilt"
_CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "extensionmanager-extension/plugin": {"enabled": False},
    # Cells that are out of view stay in the page, where a test can find them.
    "notebook-extension/tracker": {"windowingMode": "none"},
}
_SERVER_FLAGS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--expose-app-in-browser",
    "--JupyterNotebookApp.expose_app_in_browser=True",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--ServerApp.jpserver_extensions=jupyter_lsp=False",
]


class Lab:
    def __init__(self, folder, *, env=None, size=(1100, 900), scale=1):
        self.folder = Path(folder)
        #: Every address outside this server that a page asked for. None of them is reached.
        self.foreign_requests = []
        self._env = env or {}
        self._screen = {"viewport": {"width": size[0], "height": size[1]}}
        self._screen["device_scale_factor"] = scale
        self._home = self.folder / ".jupyter"
        self._token = secrets.token_hex(16)

    def __enter__(self):
        executable = chromium.find()
        assert executable, chromium.MISSING
        expect.set_options(timeout=PATIENCE_SECONDS * 1000)
        with ExitStack() as stack:
            server = self._start_server(stack)
            playwright = stack.enter_context(sync_playwright())
            browser = playwright.chromium.launch(executable_path=executable, args=_CHROMIUM_FLAGS)
            stack.callback(browser.close)
            self.url = self._address(server)
            self.context = browser.new_context(**self._screen)
            self.context.set_default_timeout(PATIENCE_SECONDS * 1000)
            self.context.route(lambda url: not url.startswith((self.url, "file:")), self._refuse)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def open(self, name, cells, **how):
        """A new notebook of these code cells, with its kernel ready.

        `front_end="notebook"` opens it in Notebook 7, and `extension=False` without our extension.
        """
        document = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells])
        document.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(document, self.folder / f"{name}.ipynb")
        notebook = Notebook(self, f"{name}.ipynb", kernel=True, **how)
        notebook.page.wait_for_function("panel.sessionContext.kernelDisplayStatus === 'idle'")
        return notebook

    def reopen(self, notebook):
        """The saved file as a colleague would get it: untrusted, and with no kernel."""
        document = notebook.save()
        notebook.close()
        # A signature covers the whole file, so any change leaves it unsigned.
        document.metadata.title = "A copy"
        name = f"copy-of-{notebook.name}"
        nbformat.write(document, self.folder / name)
        return Notebook(self, name, kernel=False, front_end=notebook.front_end)

    def _refuse(self, route):
        self.foreign_requests.append(route.request.url)
        route.abort()

    def _start_server(self, stack):
        for plugin, values in _SETTINGS.items():
            path = self._home / f"config/lab/user-settings/@jupyterlab/{plugin}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))
        # This checkout's build of our extension, ahead of any that is installed.
        shutil.copytree(_PREBUILT, self._home / "data/labextensions/telo-jupyter")
        places = {
            "JUPYTER_PATH": str(self._home / "data"),
            "JUPYTER_CONFIG_DIR": str(self._home / "config"),
            "JUPYTER_DATA_DIR": str(self._home / "data"),
            "JUPYTER_RUNTIME_DIR": str(self._home / "runtime"),
            "IPYTHONDIR": str(self._home / "ipython"),
            "JUPYTER_TOKEN": self._token,
        }
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *_SERVER_FLAGS],
            cwd=self.folder,
            env=os.environ | places | self._env,
            stdin=subprocess.DEVNULL,
            stdout=stack.enter_context((self._home / "server.log").open("w")),
            stderr=subprocess.STDOUT,
        )
        stack.callback(server.wait, PATIENCE_SECONDS)
        stack.callback(server.terminate)
        return server

    def _address(self, server):
        details = self._home / f"runtime/jpserver-{server.pid}.json"
        deadline = time.monotonic() + PATIENCE_SECONDS
        while server.poll() is None and time.monotonic() < deadline:
            try:
                return json.loads(details.read_text())["url"]
            except (FileNotFoundError, ValueError):
                time.sleep(0.05)
        raise RuntimeError("JupyterLab did not start:\n" + (self._home / "server.log").read_text())


class Notebook:
    """One notebook in a page of its own, where the JavaScript name `panel` is its panel."""

    def __init__(self, lab, name, *, kernel, front_end="lab", extension=True):
        self.name = name
        self.path = lab.folder / name
        self.front_end = front_end
        self._kernel = kernel
        self.page = lab.context.new_page()
        self.page.on("dialog", lambda leave_the_page: leave_the_page.accept())
        if not extension:
            self.page.route("**/extensions/telo-jupyter/**", lambda route: route.abort())
        place = f"lab/workspaces/{secrets.token_hex(4)}"
        if front_end == "notebook":
            place = f"notebooks/{name}"
        self.page.goto(f"{lab.url}{place}?token={lab._token}")
        self._find_panel()

    def _find_panel(self):
        self.page.wait_for_function("window.jupyterapp !== undefined")
        if self.front_end == "notebook":
            self.page.wait_for_function("window.panel = jupyterapp.shell.currentWidget, !!panel")
        self.page.evaluate(
            """async ([path, kernel]) => {
                await jupyterapp.restored;
                jupyterapp.shell.collapseLeft();
                const kernelPreference = kernel ? {} : {shouldStart: false, canStart: false};
                const options = {path, kernelPreference};
                window.panel ??= await jupyterapp.commands.execute("docmanager:open", options);
                await panel.context.ready;
                await panel.revealed;
            }""",
            [self.name, self._kernel],
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def reload(self, meanwhile=None):
        """As F5 does: nothing is saved first. `meanwhile` is called while no page is there."""
        address = self.page.url
        self.page.goto("about:blank")
        if meanwhile:
            meanwhile()
        self.page.goto(address)
        self._find_panel()

    def cell(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def output(self, index):
        return self.cell(index).locator(".jp-Cell-outputArea")

    def live(self, index):
        """The widget of a running cell, without the hidden draft that repeats its text."""
        return self.output(index).locator(".telo-live")

    def prompt(self, index):
        """`[*]:` while the cell runs."""
        return self.cell(index).locator(".jp-InputPrompt")

    def start(self, index):
        self.page.evaluate(
            """index => {
                panel.content.activeCellIndex = index;
                window.running = jupyterapp.commands.execute("notebook:run-cell");
            }""",
            index,
        )

    def wait(self):
        """Until the cell that was last started has ended."""
        self.page.evaluate("window.ended = false; void running.finally(() => ended = true)")
        self.page.wait_for_function("ended")

    def run(self, *indexes):
        """Run these cells, none of which may fail."""
        for index in indexes:
            self.start(index)
            self.wait()
            outputs = self.page.evaluate("i => panel.model.cells.get(i).toJSON().outputs", index)
            errors = [output for output in outputs if output["output_type"] == "error"]
            assert not errors, "\n".join(errors[0]["traceback"])

    def answer(self, index, text):
        """Type into the cell's `input()` box."""
        box = self.cell(index).locator("input.jp-Stdin-input").last
        box.fill(text)
        box.press("Enter")

    def interrupt(self):
        self.command("notebook:interrupt-kernel")

    def use_theme(self, name):
        """`Light` or `Dark`."""
        self.command("apputils:change-theme", {"theme": f"JupyterLab {name}"})
        expect(self.page.locator("body")).to_have_attribute(
            "data-jp-theme-name", f"JupyterLab {name}"
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def command(self, name, arguments=None):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments or {}])

    def save(self):
        self.page.evaluate("panel.context.save()")
        return nbformat.read(self.path, as_version=4)

    def close(self):
        self.page.evaluate("panel.sessionContext.shutdown()")
        self.page.close()
