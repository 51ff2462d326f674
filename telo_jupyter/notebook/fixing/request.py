"""The question that `%ai_fix` asks, with no secret in it."""

import os
import re
from collections.abc import Iterable
from functools import partial
from typing import Any

from telo_jupyter.notebook.fixing import variables
from telo_jupyter.notebook.fixing.failures import Failure, without_places
from telo_jupyter.notebook.syntax import usage_error
from telo_jupyter.secrets.environment import SHORTEST_PROTECTED
from telo_jupyter.secrets.masking import REDACTED
from telo_jupyter.secrets.plain_text import is_secret_value, secrets_in_text, without_secrets
from telo_jupyter.secrets.raw_text import star_out

SYSTEM = (
    "You help with a Jupyter notebook cell that failed. Say in one or two sentences why it "
    "failed. Then give the whole corrected cell in one fenced code block."
)
#: With the system text alone, a small model explains and gives no code.
LAST_WORDS = "Why did it fail, and what is the corrected code?"
#: A longer cell cannot be cut, since the whole of it is to come back.
_LONGEST_CELL = 20_000
_LONGEST_LINE, _MAX_LINES = 600, 80
#: Far more than is sent, so that no secret is cut before it is found.
_SEARCHED = 100_000


def question(failure: Failure, shell: Any, protected: Iterable[str]) -> str:
    cell, trace = failure.cell.strip("\n"), failure.traceback[:_SEARCHED]
    if len(cell) > _LONGEST_CELL:
        raise usage_error(
            f"The cell that failed has {len(cell):,} characters, and %ai_fix sends "
            f"{_LONGEST_CELL:,} at most. Run the part that fails as a cell of its own."
        )
    names = shell.user_ns
    mask = partial(without_secrets, known={*protected, *_secrets(f"{cell}\n{trace}", names)})
    lines = [
        f"- {name} is {without_places(mask(variables.description(name, names[name], mask)))}"
        for name in variables.named_in(cell, names, shell.user_ns_hidden)
    ]
    language = "python"
    if cell.startswith("%%telo"):
        cell, language, lines = _masked_manifest(cell), "yaml", []
    sections = [
        f"This cell failed:\n{_fenced(mask(cell), language)}",
        f"The error:\n{_fenced(_shortened(mask(trace)), 'text')}",
    ]
    if lines:
        sections.append("Its variables now:\n" + "\n".join(lines))
    return "\n\n".join(sections)


def _secrets(text: str, names: dict[str, Any]) -> set[str]:
    """A value that is a secret in one place is hidden in all, as in an error that quotes it."""
    settings = {name: value for name, value in os.environ.items() if not name.endswith("PWD")}
    found = secrets_in_text(text) | variables.secrets_among(names)
    found |= variables.secrets_among(settings)
    for keyword, name in re.findall(r"""(\w{1,80})["']?\]? *[=:] *(\w+)""", text):
        if type(value := names.get(name)) is str and is_secret_value(keyword, value):
            found.add(value)
    long_enough = {secret for secret in found if len(secret) >= SHORTEST_PROTECTED}
    return long_enough | {repr(secret)[1:-1] for secret in long_enough}


def _masked_manifest(cell: str) -> str:
    return re.sub(r"\*{4,}", REDACTED, star_out(cell))


def _shortened(text: str) -> str:
    lines = [x if len(x) <= _LONGEST_LINE else f"{x[:_LONGEST_LINE]}..." for x in text.split("\n")]
    half = _MAX_LINES // 2
    return "\n".join(lines if len(lines) <= _MAX_LINES else [*lines[:half], "...", *lines[-half:]])


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
