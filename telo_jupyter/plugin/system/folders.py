"""Where this package keeps what it has downloaded or paid for."""

import os
from pathlib import Path

CACHE_VARIABLE = "TELO_CACHE_DIR"
SWITCH_VARIABLE = "TELO_CACHE"


def is_cache_on() -> bool:
    return os.environ.get(SWITCH_VARIABLE, "").strip().lower() not in ("off", "0", "false", "no")


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    folder = os.environ.get(CACHE_VARIABLE) or user_cache_path("telo-jupyter", appauthor=False)
    return Path(folder).expanduser().absolute()
