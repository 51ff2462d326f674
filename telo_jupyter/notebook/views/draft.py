"""A static copy of a live view, for a notebook that is saved before the view ends.

A saved widget is only an id. So the copy is an output of its own, below the widget's. A widget that
works hides the copy, and the copy hides a widget that does not.
"""

import re
import time
from collections.abc import Mapping, Sequence

from IPython.display import display

from telo_jupyter.notebook import latest
from telo_jupyter.notebook.views.html.style import standalone

_NOTICE = "Unfinished: this is what had arrived. If the kernel has the rest, %telo last shows it."
_HIDES_A_DEAD_WIDGET = (
    "<style>.jp-OutputArea-child:has(+.jp-OutputArea-child .telo-draft)"
    ":not(:has(.telo-live)){display:none}</style>"
)
# Each copy is sent whole, so they share an allowance that grows only with time.
_BURST_BYTES = 10_000
_BYTES_PER_SECOND = 3_000
_WORTH_WAITING_FOR = 12_000
_SHORTEST_PAUSE = 0.5
_MESSAGE_BYTES = 1_000


class Draft:
    def __init__(self, view_id: str, nothing: Mapping[str, str]) -> None:
        """`nothing` is what the output holds at first and at last, which is all that nbval sees."""
        self._view_id = view_id
        self._nothing = nothing
        self._metadata = {"telo": {"request": latest.request_id(), "count": latest.cell_count()}}
        name = f"telo-draft-{view_id}"
        self._output = display(nothing, metadata=self._metadata, raw=True, display_id=name)
        self._copied: Sequence[str] | None = None
        self._opened_at = time.monotonic()
        self._next_at = 0.0
        self._spent = 0
        self.follow([])

    def follow(self, blocks: Sequence[str]) -> None:
        """Copy these blocks, if the allowance covers them."""
        now = time.monotonic()
        if blocks == self._copied or now < self._next_at:
            return
        self._next_at = now + _SHORTEST_PAUSE
        allowance = _BURST_BYTES + _BYTES_PER_SECOND * (now - self._opened_at) - self._spent
        shown = "".join(blocks)
        if len(shown) > max(allowance, _WORTH_WAITING_FOR):
            shown = _words_only(shown)
        body = standalone(f'<div class="telo-warning telo-unfinished">{_NOTICE}</div>{shown}')
        classes = f"telo-draft telo-draft-{self._view_id}"
        html = f'<div class="{classes}">{_HIDES_A_DEAD_WIDGET}{body}</div>'
        cost = _MESSAGE_BYTES + len(html.encode())
        if cost <= allowance:
            bundle = {"text/html": html, "text/plain": _NOTICE}
            self._output.update(bundle, metadata=self._metadata, raw=True)
            self._copied, self._spent = blocks, self._spent + cost

    def remove(self) -> None:
        self._output.update(self._nothing, raw=True)


def _words_only(html: str) -> str:
    """A fraction of the size. Text is escaped, so each `<` starts a tag of ours."""
    lines = re.sub(r"(</(p|div|li|tr|h\d|pre|summary)>\n?)+|<br\b[^>]*>", "\n", html)
    words = re.sub(r"<[^>]*>", "", re.sub(r"</t[dh]>", " ", lines))
    return f'<pre class="telo-code">\n{words}</pre>'


def hiding_style(view_id: str) -> str:
    """For the widget to carry."""
    draft = f".telo-draft-{view_id}"
    return f"<style>{draft},.jp-OutputArea-child:has({draft}){{display:none}}</style>"
