"""The command line: `jupyter telo` and `python -m telo_jupyter`."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from telo_jupyter.errors import TeloError, printable

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_args(argv)
    if arguments.command == "map" and not (arguments.output or arguments.dry_run):
        parser.error("map needs -o OUTPUT, or --dry-run")
    try:
        status = _run_command(arguments)
        sys.stdout.flush()
        return status
    except TeloError as error:
        lines = [f"{error.code} {error}", *getattr(error, "__notes__", ())]
        print(printable("\n".join(lines)), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would flush once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _run_command(arguments: argparse.Namespace) -> int:
    # Imported here, so that `--help` is quick and Ctrl-C during the import is clean.
    from telo_jupyter.cli import commands
    from telo_jupyter.cli.map.command import map_file

    match arguments.command:
        case "run":
            return commands.run(arguments.file, arguments.approve)
        case "map":
            return map_file(arguments)
        case "check":
            return commands.check(arguments.files)
        case "export":
            return commands.export(arguments.notebook, arguments.output, arguments.force)
        case _:
            return commands.schema()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jupyter telo", description="Run, check and export Telo manifests."
    )
    parser.add_argument("--version", action="version", version=version("telo-jupyter"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose)

    run = command("run", "run a manifest's targets, and print their results")
    run.add_argument("file", type=Path, metavar="FILE", help="a manifest, or its folder")
    run.add_argument("--approve", choices=["all"], help="run tool calls without asking")

    _add_map_arguments(command("map", "run a declared prompt for each row of a file"))

    check = command("check", "report the mistakes in manifests and notebooks; nothing runs")
    check.add_argument("files", type=Path, nargs="+", metavar="FILE")

    export = command("export", "write a notebook's declarations as one manifest")
    export.add_argument("notebook", type=Path, metavar="NOTEBOOK")
    export.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: print it")
    export.add_argument("--force", action="store_true", help="overwrite FILE if it exists")

    command("schema", "print a JSON Schema of manifests, for a YAML editor")
    return parser


def _add_map_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a manifest, its folder, or a notebook")
    add("name", metavar="NAME", help="an Ai.Prompt, or anything else that takes inputs")
    add("input", type=Path, metavar="INPUT", help="a .csv, .tsv, .jsonl or .parquet file")
    add("-o", "--output", type=Path, help="the input with the answers, in any of those formats")
    add(
        "-i",
        dest="inputs",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an input that no column is named for, as in -i 'review=${{ row.text }}'",
    )
    add("--confidence", action="store_true", help="add how sure the model is of each choice")
    add("--concurrency", type=_count, metavar="N", help="rows at a time (8)")
    add("--max-cost", metavar="DOLLARS", help="start no further row past this cost")
    add("--max-total-tokens", type=_count, metavar="N", help="the same, in tokens")
    add("--fresh", action="store_true", help="ask again for rows that the cache has")
    add("--approve", choices=["all"], help="run tool calls without asking")
    add("--dry-run", action="store_true", help="estimate the tokens and the cost; send nothing")


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError("it takes a whole number of 1 or more")
    return int(text)
