"""The parent's side of a worker process."""

import json
import sys

from telo_jupyter.errors import InvokeError
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.system.processes import PYTHON_VARIABLES, ChildProcess, inherited


async def start_worker(name: str, job: Json, env: dict[str, str]) -> ChildProcess:
    # -P keeps a notebook's own random.py or gguf.py from being imported.
    argv = [sys.executable, "-P", "-m", f"{__package__}.workers.{name}"]
    worker = await ChildProcess.start(argv, inherited(*PYTHON_VARIABLES, "XDG_CACHE_HOME") | env)
    worker.stdin.write(json.dumps(job).encode() + b"\n")
    return worker


async def receive(worker: ChildProcess) -> Json | None:
    """The worker's next message, or `None` once it has ended."""
    line = await worker.stdout.readline()
    if not line.endswith(b"\n"):
        await worker.stop(seconds_to_leave=5)
        return None
    message: Json = json.loads(line)
    if "error" in message:
        raise InvokeError(**message["error"])
    return message
