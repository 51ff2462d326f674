"""Runs a program, and ends it and all that it started when asked, or when the kernel is gone.

It is a process of its own, as a kernel that is killed cannot clean up. It imports nothing of ours.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

JOB_VARIABLE = "TELO_GUARD_JOB"
_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.1


def main() -> int:
    job = json.loads(os.environ[JOB_VARIABLE])
    asked_to_end: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: asked_to_end.append(number))
    if sys.platform == "linux":
        # Orphans become our children, even those that left the process group.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        # Windows hands on only the pipes that are named.
        program = subprocess.Popen(job["argv"], env=job["env"], stdin=0, stdout=1, stderr=2)
    except (OSError, ValueError) as error:
        print(error, file=sys.stderr)
        return 126
    # The pipes are now the program's alone, so that the kernel sees them close with it.
    os.close(0)
    os.close(1)
    while program.poll() is None and not asked_to_end and _is_ancestor(job["owner"]):
        time.sleep(_POLL_SECONDS)

    _end_descendants(job["graceSeconds"])
    status = program.wait()
    return status if status >= 0 else 128 - status


def _is_ancestor(pid: int) -> bool:
    # On Windows an environment's python.exe stands between the two, and orphans keep their parent.
    return psutil.pid_exists(pid) if sys.platform == "win32" else os.getppid() == pid


def _descendants() -> list[psutil.Process]:
    alive = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def _end_descendants(grace_seconds: float) -> None:
    for process in _descendants():
        with suppress(psutil.Error):
            process.terminate()
    kill_from = time.monotonic() + grace_seconds
    # One that we may not kill, such as a child of sudo, must not keep us for ever.
    while (alive := _descendants()) and time.monotonic() < kill_from + 2:
        for process in alive if time.monotonic() >= kill_from else ():
            with suppress(psutil.Error):
                process.kill()
        time.sleep(_POLL_SECONDS / 5)


if __name__ == "__main__":
    os._exit(main())
