"""Time telo-jupyter beside its peers, and hold the figures against the targets."""

from __future__ import annotations

import argparse
import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from statistics import median

import environments
import report
import table
from contenders import TELO, Contender
from jobs import Figures
from kernel import JobFailedError, Kernel, fresh_kernel

_LOOPBACK_ONLY = """
import sys
refused = []

def loopback_only(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        refused.append(host)
        raise OSError(f"The benchmark allows no connection to {host}.")

sys.addaudithook(loopback_only)
prompt, prompts = "hello", ["hello"]
"""


@contextmanager
def scripted_server() -> Iterator[str]:
    command = [sys.executable, str(Path(__file__).with_name("server.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process.stdout.readline().decode().strip()


def kernel_of(contender: Contender, address: str) -> AbstractContextManager[Kernel]:
    server = dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE"], address)
    common = {**server, "OPENAI_API_KEY": "benchmark-placeholder-0000", "DO_NOT_TRACK": "1"}
    return fresh_kernel(environments.python_of(contender), common | contender.variables)


def rehearse(contender: Contender, address: str) -> None:
    """Untimed. It caches the bytecode, and shows that the contender stays on loopback."""
    with kernel_of(contender, address) as kernel:
        kernel.run(_LOOPBACK_ONLY, *contender.start, contender.first)
        for task in (contender.ask, contender.stream, contender.batch):
            kernel.run(*task.setup, task.cell) if task else None
        if task := contender.agent:
            kernel.run("prompt = 'count to 2'", *task.setup, task.cell)
        kernel.expect("refused", [])


@cache
def local_model() -> Path:
    command = [environments.python_of(TELO), "-m", "telo_jupyter.modules.local"]
    return Path(subprocess.check_output(command, text=True).strip())


def run_round(entries: list[table.Entry], turns: int, address: str) -> None:
    """All kernels start before any is timed. An entry's figures are the medians of its turns."""
    taken: dict[table.Entry, list[Figures]] = {entry: [] for entry in entries}
    with ExitStack() as stack:
        kernels = {e: stack.enter_context(kernel_of(e.contender, address)) for e in entries}
        for entry, kernel in kernels.items():
            entry.prepare(kernel)
        for turn in range(turns):
            for entry in alternating(entries, turn):
                taken[entry].append(entry.job(kernels[entry]))
    for entry, figures in taken.items():
        entry.rounds.append({name: median(each[name] for each in figures) for name in figures[0]})


def alternating(entries: list[table.Entry], number: int) -> list[table.Entry]:
    """Backwards every other time, so that a drift in the load favours nobody."""
    return entries[:: -1 if number % 2 else 1]


def measure(row: table.Row, rounds: int, is_quick: bool, address: str) -> None:
    for number in range(1 if row.once or (is_quick and row.is_long) else rounds):
        entries = row.compared() if is_quick and number else row.entries
        run_round(alternating(entries, number), row.turns, address)
    medians = "; ".join(f"{entry.label} {report.summary(entry)}" for entry in row.entries)
    print(f"{row.name}: {medians} (load {os.getloadavg()[0]:.1f})", file=sys.stderr)


def describe(contenders: list[Contender]) -> Iterator[str]:
    yield f"Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores."
    for contender in contenders:
        found = environments.versions(contender)
        names = dict.fromkeys([contender.name, "openai", "ipykernel", "xllamacpp"])
        yield "- " + ", ".join(f"{name} {found[name]}" for name in names if name in found)


def main() -> None:
    rows = list(table.rows(local_model))
    names = [row.name for row in rows]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"default: all of {', '.join(names)}")
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    parser.add_argument(
        "--quick", action="store_true", help="one round for long jobs, and for peers with no target"
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1 or set(arguments.jobs) - set(names):
        parser.error(f"--rounds is 1 or more, and the jobs are {', '.join(names)}")
    rows = [row for row in rows if row.name in (arguments.jobs or names)]
    contenders = [*{e.contender.name: e.contender for row in rows for e in row.entries}.values()]
    with scripted_server() as address:
        for contender in contenders:
            environments.install(contender)
            rehearse(contender, address)
        done = []
        # An interrupt keeps the jobs that were finished.
        with suppress(KeyboardInterrupt):
            for row in rows:
                measure(row, arguments.rounds, arguments.quick, address)
                done.append(row)
    for part in (report.targets_table(done), report.others_table(done), describe(contenders)):
        print("", *part, sep="\n")


if __name__ == "__main__":
    try:
        main()
    except JobFailedError as error:
        sys.exit(f"A job failed, so there are no figures.\n{error}")
