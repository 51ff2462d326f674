"""A column of HTML blocks in one cell output. Only a block that changed is sent again."""

import contextvars
import secrets
import threading
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import ipywidgets
from IPython.display import display

from telo_jupyter.notebook.views.buttons import Status
from telo_jupyter.notebook.views.draft import Draft, hiding_style
from telo_jupyter.notebook.views.html.style import stylesheet

VIEW = "application/vnd.jupyter.widget-view+json"

#: About what the envelope of a kernel message weighs, and the state of a new widget.
_MESSAGE_BYTES = 700
_WIDGET_BYTES = 1_800
# A box resends its list of children to add one, so blocks are boxed in groups.
_GROUP = 16
_TICK_SECONDS = 0.2


class WidgetColumn:
    def __init__(self, *, every_run: bool) -> None:
        """Add the outputs to the running cell. `every_run` says that a rerun adds them too."""
        # An output cannot be removed, only emptied. nbconvert warns of one with no data at all,
        # but nbval would miss even an empty text in a run that lacks the output.
        self._nothing = {"text/plain": ""} if every_run else {}
        self._layout = ipywidgets.Layout()
        view_id = secrets.token_hex(8)
        # First, since the extension follows the widgets that open after it.
        self._status = Status(view_id)
        self._status.send()
        styles = stylesheet() + hiding_style(view_id)
        self._stylesheet = ipywidgets.HTMLMath(styles, layout=self._layout)
        self._blocks: list[Any] = []
        self._groups: list[Any] = []
        self._root = ipywidgets.VBox([self._stylesheet], layout=self._layout)
        self._root.add_class("telo-live").add_class("jp-RenderedHTMLCommon")
        bundle = {VIEW: self._root.get_view_spec(), **self._nothing}
        self._output = display(bundle, raw=True, display_id=True)
        self._draft = Draft(view_id, self._nothing)
        self._shown: Sequence[str] = []
        self._hidden = threading.Event()
        self._lock = threading.Lock()
        # In the cell's context, which is how the kernel knows whose output this is.
        self._ticker = threading.Thread(
            target=contextvars.copy_context().run, args=[self._tick], name="telo-view", daemon=True
        )
        self._ticker.start()

    def _tick(self) -> None:
        """The cell's thread may be held by a tool or a question."""
        while not self._hidden.wait(_TICK_SECONDS):
            self._keep_up()

    def _keep_up(self) -> None:
        with self._lock:
            if not self._hidden.is_set():
                self._status.send()
                self._draft.follow(self._shown)

    def show(self, blocks: Sequence[str]) -> int:
        """Show these blocks, and return about how many bytes that took."""
        sent, had = 0, len(self._blocks)
        for widget, block in zip_longest(self._blocks[:], blocks):
            if widget is None:
                shared = {"layout": self._layout, "style": self._stylesheet.style}
                self._blocks.append(ipywidgets.HTMLMath(block, **shared))
                sent += _WIDGET_BYTES + _message_bytes(block)
            elif widget.value != (block or ""):
                widget.value = block or ""
                sent += _message_bytes(widget.value)
        if len(self._blocks) > had:
            sent += self._regroup(had // _GROUP)
        self._shown = list(blocks)
        self._keep_up()
        return sent

    def _regroup(self, first: int) -> int:
        sent = 0
        for index in range(first, (len(self._blocks) - 1) // _GROUP + 1):
            members = self._blocks[index * _GROUP : (index + 1) * _GROUP]
            if index < len(self._groups):
                self._groups[index].children = members
            else:
                self._groups.append(ipywidgets.VBox(members, layout=self._layout))
            sent += _MESSAGE_BYTES + 50 * len(members)
        self._root.children = [self._stylesheet, *self._groups]
        return sent

    def hide(self) -> None:
        """Take the widgets out of the cell, and so out of the saved notebook."""
        self._hidden.set()
        self._ticker.join()
        self._draft.remove()
        self._output.update(self._nothing, raw=True)
        self._status.send(running=False)

    def close(self) -> None:
        shared = [self._stylesheet, self._stylesheet.style, self._layout]
        for widget in [self._root, *self._groups, *self._blocks, *shared]:
            widget.close()


def _message_bytes(block: str) -> int:
    return _MESSAGE_BYTES + len(block.encode()) + block.count('"') + block.count("\n")
