"""The pages of the manual, and the examples on them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
_HEADING_OR_BLOCK = re.compile(r"(?ms)^#+ ([^\n]+)|^```(\w*)\n(.*?)^```")


class Example(NamedTuple):
    heading: str
    language: str
    code: str


def examples(page):
    """The page's Python and YAML blocks, in order."""
    found, heading = [], ""
    for new_heading, language, code in _HEADING_OR_BLOCK.findall(page.read_text("utf-8")):
        heading = new_heading or heading
        if language in ("python", "yaml"):
            found.append(Example(heading, language, code))
    return found
