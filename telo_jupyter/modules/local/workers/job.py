"""A worker reads its job as one line of JSON, and writes lines of JSON back."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

from telo_jupyter.errors import InvokeError

Json = dict[str, Any]
Send = Callable[[Json], None]


def run_job(work: Callable[[Json, Send], None]) -> None:
    # Libraries print too. Their output goes to the log, so that it cannot garble a message.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def send(message: Json) -> None:
        print(json.dumps(message), file=channel, flush=True)

    try:
        work(json.loads(sys.stdin.readline()), send)
    except InvokeError as error:
        send({"error": error.to_dict()})
