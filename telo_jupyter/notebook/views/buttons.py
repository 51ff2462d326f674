"""The kernel's side of the buttons: it tells our JupyterLab extension what runs and what asks.

No widget's click reaches a busy kernel, so nothing comes back this way. The extension interrupts
the kernel, or replies to its `input()`. It draws buttons for these messages only, never for markup.
"""

import threading
import time
from dataclasses import asdict

from IPython.display import update_display

from telo_jupyter.notebook import latest
from telo_jupyter.runtime.execute.input import open_question

STATUS = "application/vnd.telo.status+json"

# A page that was reloaded has heard nothing yet.
_REPEAT_SECONDS = 2.0


class Status:
    """Of one live view."""

    def __init__(self, view_id: str) -> None:
        # An interrupt reaches the main thread only.
        self._can_stop = threading.current_thread() is threading.main_thread()
        self._about = {
            "view": view_id,
            "request": latest.request_id(),
            "cell": latest.cell_request().get("metadata", {}).get("cellId"),
        }
        self._sent: object = None
        self._sent_at = 0.0

    def send(self, *, running: bool = True) -> None:
        question = open_question()
        status = {"running": running, "question": asdict(question) if question else None}
        is_due = status != self._sent or time.monotonic() - self._sent_at >= _REPEAT_SECONDS
        if self._can_stop and is_due:
            self._sent, self._sent_at = status, time.monotonic()
            # No output has this id, so every other front end drops the message.
            update_display({STATUS: self._about | status}, raw=True, display_id="telo-status")
