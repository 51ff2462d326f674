"""The settings of `make lab` and Binder."""

import os
import sysconfig

import pytest
from playwright.sync_api import expect

from tests.support.lab import Lab
from tests.support.manual import ROOT

pytestmark = pytest.mark.browser


def test_dotenv_opens_and_a_terminal_has_the_commands(tmp_path):
    (tmp_path / ".env").write_text("GREETING=hello\n")
    env = {"JUPYTER_CONFIG_PATH": str(ROOT / "binder/jupyter"), "PATH": os.defpath}
    with Lab(tmp_path, env=env | {"HOME": str(tmp_path), "SHELL": "/bin/bash"}) as lab:
        notebook = lab.open("demo", [""])
        page = notebook.page
        notebook.command("filebrowser:activate")
        page.evaluate("jupyterapp.shell.expandLeft()")
        page.locator(".jp-DirListing-itemText").get_by_text(".env", exact=True).dblclick()
        expect(page.locator(".jp-FileEditor")).to_contain_text("GREETING=hello")

        page.evaluate("async () => { await jupyterapp.commands.execute('terminal:create-new') }")
        page.locator(".jp-Terminal .xterm-screen").click()
        commands = "jupyter telo --help; pytest --help; command -v python"
        page.keyboard.type(f"({commands}) > said; mv said said.txt\n")
        page.wait_for_function(
            "jupyterapp.serviceManager.contents.get('said.txt').then(() => (window.said = true), "
            "() => {}) && window.said",
            polling=500,
        )
    said = (tmp_path / "said.txt").read_text()
    assert "export" in said and "--nbval" in said
    assert said.endswith(f"{sysconfig.get_path('scripts')}/python\n")
