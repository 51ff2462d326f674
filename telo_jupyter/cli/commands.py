"""One function for each command. Each gives the exit status."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path

from telo_jupyter.api.application import Telo, read_manifest
from telo_jupyter.api.export.manifest import export_manifest, write_manifest
from telo_jupyter.api.export.schemas import manifest_schema
from telo_jupyter.cli.checking import CheckedFile, is_notebook
from telo_jupyter.cli.printing import run_and_print, tell
from telo_jupyter.errors import TeloError, counted, printable


def run(file: Path, approve: str | None) -> int:
    if is_notebook(file):
        message = f"Make a manifest of it first: jupyter telo export {file} -o telo.yaml"
        raise TeloError("ERR_USAGE", f"'run' takes a manifest, not a notebook. {message}")
    with Telo({}) as telo:
        tell("Warning: ", telo.runtime.declare(read_manifest(file)).warnings)
        with telo.approving_all() if approve else nullcontext():
            run_and_print(telo)
    return 0


def check(files: list[Path]) -> int:
    status = 0
    for path in files:
        checked = CheckedFile(path)
        tell("Warning: ", checked.warnings)
        count = len(checked.mistakes)
        verdict = counted(count, "mistake") if count else "no mistakes"
        if count:
            status = 1
        elif checked.runtime.program.unit.is_empty:
            verdict += " (nothing is declared)"
        report = printable("\n".join([*checked.mistakes, f"{path}: {verdict}\n"]))
        sys.stdout.buffer.write(report.encode())
        sys.stdout.flush()
    return status


def export(notebook: Path, output: Path | None, force: bool) -> int:
    checked = CheckedFile(notebook)
    if checked.mistakes:
        tell("", [*checked.mistakes, "Nothing was exported."])
        return 1
    if output is None:
        manifest = export_manifest(checked.runtime, Path.cwd(), notebook.stem)
        sys.stdout.buffer.write(manifest.text.encode())
        tell("Note: ", manifest.notes)
    else:
        notes = write_manifest(checked.runtime, output, force)
        tell("Note: ", notes)
        tell("", [f"Wrote {output}."])
    return 0


def schema() -> int:
    print(json.dumps(manifest_schema(), indent=2))
    return 0
