"""Fetch a model ahead of its first use: `python -m telo_jupyter.modules.local [MODEL]`."""

from __future__ import annotations

import argparse
import asyncio
import os
import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from telo_jupyter.errors import TeloError
from telo_jupyter.modules.local.prepare import prepare, require_extra
from telo_jupyter.modules.local.sources import DEFAULT_MODEL
from telo_jupyter.plugin import Progress


class TerminalBar:
    def __init__(self) -> None:
        self._bar: tqdm[Any] | None = None

    def show(self, progress: Progress | None) -> None:
        if self._bar is not None and (progress is None or progress.label != self._bar.desc):
            self._bar.close()
            self._bar = None
        if progress is None:
            return
        if self._bar is None:
            is_bytes = progress.unit == "B"
            unit = "B" if is_bytes else f" {progress.unit}"
            self._bar = tqdm(desc=progress.label, unit=unit, unit_scale=is_bytes, leave=False)
        self._bar.total = progress.total
        self._bar.update(progress.done - self._bar.n)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m telo_jupyter.modules.local",
        description="Put a model into the cache of Local.Model, and print the path of its file.",
    )
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL, help="default: %(default)s")
    model = parser.parse_args().model
    try:
        require_extra("Local.Model")
        print(asyncio.run(prepare(model, Path.cwd(), TerminalBar().show, os.environ.get)))
    except TeloError as error:
        sys.exit(f"{error.code}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
