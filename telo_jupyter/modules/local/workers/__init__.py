"""Programs that run in a child process, where a crash or a kill costs the notebook nothing.

Each reads its job as one line of JSON, and writes lines of JSON back.
"""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from telo_jupyter.errors import InvokeError

Json = dict[str, Any]
Send = Callable[[Json], None]


def run(work: Callable[[Json, Send], None]) -> None:
    # Libraries print too. Their output goes to the log, so that it cannot garble a message.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def send(message: Json) -> None:
        channel.write(json.dumps(message) + "\n")
        channel.flush()

    job = json.loads(sys.stdin.readline())
    for wait in (_wait_for_closed_input, _wait_for_adoption):
        threading.Thread(target=wait, args=(os.getppid(),), daemon=True).start()
    try:
        work(job, send)
    except InvokeError as error:
        send({"error": error.to_dict()})


def _wait_for_closed_input(_: int) -> None:
    os.read(0, 1)
    os._exit(0)


def _wait_for_adoption(parent: int) -> None:
    """A fork of the parent, such as a multiprocessing pool, keeps the input open after it."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)
