"""One function for each command. Each gives the exit status."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

from telo_jupyter.api.application import Telo, read_manifest
from telo_jupyter.api.export import exported, write_manifest
from telo_jupyter.api.export.schemas import manifest_schema
from telo_jupyter.cli.printing import run_and_print
from telo_jupyter.cli.reading import Reading, is_notebook
from telo_jupyter.errors import TeloError, printable


def run(arguments: Namespace) -> int:
    if is_notebook(arguments.file):
        message = f"Make a manifest of it first: jupyter telo export {arguments.file} -o telo.yaml"
        raise TeloError("ERR_USAGE", f"'run' takes a manifest, not a notebook. {message}")
    with Telo({}) as telo:
        _tell("Warning: ", telo.runtime.declare(read_manifest(arguments.file)).warnings)
        with telo.approving_all() if arguments.approve else nullcontext():
            run_and_print(telo)
    return 0


def check(arguments: Namespace) -> int:
    status = 0
    for path in arguments.files:
        reading = Reading.of(path)
        _tell("Warning: ", reading.warnings)
        count = len(reading.mistakes)
        verdict = f"{count or 'no'} mistake{'s' * (count != 1)}"
        empty = " (nothing is declared)" * (not count and reading.is_empty)
        report = printable("\n".join([*reading.mistakes, f"{path}: {verdict}{empty}\n"]))
        sys.stdout.buffer.write(report.encode())
        sys.stdout.flush()
        status |= count > 0
    return status


def export(arguments: Namespace) -> int:
    reading = Reading.of(arguments.notebook)
    if reading.mistakes:
        _tell("", [*reading.mistakes, "Nothing was exported."])
        return 1
    if arguments.output is None:
        manifest = exported(reading.runtime, Path.cwd(), arguments.notebook.stem)
        sys.stdout.buffer.write(manifest.text.encode())
        _tell("Note: ", manifest.notes)
    else:
        notes = write_manifest(reading.runtime, arguments.output, arguments.force)
        _tell("Note: ", notes)
        _tell("", [f"Wrote {arguments.output}."])
    return 0


def schema(arguments: Namespace) -> int:
    print(json.dumps(manifest_schema(), indent=2))
    return 0


def _tell(prefix: str, messages: list[str]) -> None:
    for message in messages:
        print(printable(prefix + message), file=sys.stderr)
