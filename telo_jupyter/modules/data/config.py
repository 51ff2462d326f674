"""The fields of `Data.Tables`."""

import re
from pathlib import PurePath
from typing import Annotated

from pydantic import AfterValidator, Field

from telo_jupyter.plugin import Config
from telo_jupyter.plugin.locations import Locates
from telo_jupyter.plugin.targets import python_target, target_fault

_FILE_FORMATS = {".csv": "csv", ".tsv": "csv", ".txt": "csv", ".parquet": "parquet"}

Listing = list[str] | dict[str, str]


def file_format(source: str) -> str | None:
    """`None` for a Python object."""
    return None if python_target(source) else _FILE_FORMATS.get(PurePath(source).suffix.lower())


def target_of(source: str) -> str:
    return python_target(source) or source


def named_sources(tables: Listing) -> list[tuple[str, str]]:
    """Each table's name in SQL, and where it comes from."""
    if isinstance(tables, dict):
        return list(tables.items())
    return [(_default_name(source), source) for source in tables]


def _default_name(source: str) -> str:
    if not file_format(source):
        return re.split("[:.]", source)[-1].strip()
    return re.sub(r"\W+", "_", PurePath(source).stem).strip("_") or "data"


def _checked(tables: Listing) -> Listing:
    if not tables:
        raise ValueError("List at least one table.")
    seen = set()
    for name, source in named_sources(tables):
        is_other_file = re.search(r"(?<!\.py)\.(xlsx?|ods|jsonl?|gz|zip)$", source, re.IGNORECASE)
        is_a_target = not target_fault(target_of(source)) and not is_other_file
        if "://" in source or not (file_format(source) or is_a_target):
            raise ValueError(
                f"'{source}' is neither a variable nor a local {', '.join(_FILE_FORMATS)} file. "
                "Read it into a DataFrame, and list that variable."
            )
        if name.lower() in seen:
            raise ValueError(
                f"Two tables are named '{name}'. Give each a name, as in {{old: ..., new: ...}}."
            )
        seen.add(name.lower())
    return tables


_FILES_AND_VARIABLES = Locates(
    path=lambda source, _: source,
    target=lambda source: None if file_format(source) else target_of(source),
    in_mappings=True,
)


class TablesConfig(Config):
    tables: Annotated[Listing, AfterValidator(_checked), _FILES_AND_VARIABLES] = Field(
        examples=[["sales"]],
        description="Variables that hold pandas, polars or Arrow tables, and CSV or Parquet files. "
        "A map gives each its name in SQL.",
    )
    timeout: float = Field(30, gt=0, description="Seconds that a query may take.")
    max_memory: int = Field(
        1000, ge=50, description="Megabytes that a query may use, besides the tables themselves."
    )
    max_rows: int = Field(10_000, ge=1, description="A longer result is cut, and says so.")
