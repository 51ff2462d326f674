"""A real kernel, and what a front end would see of each cell."""

import ast
import os
import re
from dataclasses import dataclass, field

from jupyter_client.manager import start_new_kernel

VIEW = "application/vnd.jupyter.widget-view+json"


@dataclass
class Cell:
    messages: list = field(default_factory=list)
    #: The prompts of `input` and `getpass`, each with whether it was hidden.
    questions: list = field(default_factory=list)
    #: What the kernel asks the front end to do, such as to add a cell.
    payload: list = field(default_factory=list)

    def of_type(self, *types):
        return [m["content"] for m in self.messages if m["msg_type"] in types]

    @property
    def shown(self):
        """The MIME bundles that stay in the notebook."""
        outputs = self.of_type("display_data", "execute_result")
        return [c["data"] for c in outputs if VIEW not in c["data"] and "telo" not in c["metadata"]]

    @property
    def text(self):
        return "\n".join(bundle["text/plain"] for bundle in self.shown)

    @property
    def stdout(self):
        return "".join(c["text"] for c in self.of_type("stream") if c["name"] == "stdout")

    @property
    def stderr(self):
        return "".join(c["text"] for c in self.of_type("stream") if c["name"] == "stderr")

    @property
    def error(self):
        """The error output as it reads, or nothing."""
        lines = [line for content in self.of_type("error") for line in content["traceback"]]
        return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(lines))

    @property
    def everything(self):
        return repr([message["content"] for message in self.messages])


class Kernel:
    def __init__(self, directory, **env):
        self.directory = directory
        own = {"IPYTHONDIR": str(directory / ".ipython")}
        self.manager, self.client = start_new_kernel(
            cwd=str(directory), env={**os.environ, **own, **env}, startup_timeout=120
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def run(self, code, answers=None, interrupt_when=None):
        """With `answers`, the front end takes input. `interrupt_when` sees each message."""
        cell, waiting = Cell(), list(answers or ())

        def on_output(message):
            nonlocal interrupt_when
            if message["msg_type"] != "execute_input":
                cell.messages.append(message)
            if interrupt_when and interrupt_when(message):
                interrupt_when = None
                self.manager.interrupt_kernel()

        def on_input(message):
            cell.questions.append((message["content"]["prompt"], message["content"]["password"]))
            self.client.input(waiting.pop(0))

        reply = self.client.execute_interactive(
            code,
            allow_stdin=answers is not None,
            stop_on_error=False,
            output_hook=on_output,
            stdin_hook=on_input,
            timeout=240,
        )
        cell.payload = reply["content"].get("payload", [])
        return cell

    def ok(self, code, **how):
        cell = self.run(code, **how)
        assert not cell.error, cell.error
        return cell

    def value(self, expression):
        return ast.literal_eval(self.ok(f"print(repr(({expression})))").stdout)
