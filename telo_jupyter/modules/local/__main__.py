"""Fetch a model ahead of its first use: `python -m telo_jupyter.modules.local [MODEL]`."""

import argparse
import asyncio
import os
import sys
from pathlib import Path

from telo_jupyter.errors import TeloError, printable
from telo_jupyter.modules.local.named import DEFAULT_MODEL
from telo_jupyter.modules.local.prepare import prepare, require_extra
from telo_jupyter.plugin import Progress


def _show(progress: Progress | None) -> None:
    """On one line of a terminal, which each report replaces."""
    line = printable(progress.label) if progress else ""
    if progress and progress.total:
        line += f": {progress.done / progress.total:.0%}"
    if sys.stderr.isatty():
        print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m telo_jupyter.modules.local",
        description="Put a model into the cache of local models, and print the path of its file.",
    )
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL, help="default: %(default)s")
    model = parser.parse_args().model
    try:
        require_extra("Local.Model")
        print(asyncio.run(prepare(model, Path.cwd(), _show, os.environ.get)))
    except TeloError as error:
        sys.exit(f"{error.code}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
