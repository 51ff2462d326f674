"""The passages behind an answer, and its citations of them."""

import re

from telo_jupyter.errors import counted
from telo_jupyter.modules.ai.sources.citations import CITATION, cited
from telo_jupyter.modules.ai.sources.passages import title
from telo_jupyter.notebook.views.html import markup
from telo_jupyter.plugin import Json

# A model's text has no "<" left in it, so these match our own markup alone.
_CITATION_IN_PROSE = re.compile(
    r'<(?P<tag>pre|code|a)\b.*?</(?P=tag)>|<span dir="ltr">.*?</span>|<[^>]*>'
    rf"|(?P<citation>{CITATION})",
    re.DOTALL,
)
_PARAGRAPH = re.compile(r"<(/?)p\b")
#: Each holds its passage, so a model that repeats itself must not make any number of them.
_MAX_CITATIONS = 40
_LONGEST_LABEL = 240


def with_citations(answer: str, passages: list[Json]) -> str:
    """An answer's HTML, in which a click on [1] opens that passage on the spot.

    That is a fold, since a link cannot open one, and an untrusted notebook drops its target's id.
    """
    if not passages:
        return answer
    made = 0

    def linked(match: re.Match[str]) -> str:
        nonlocal made
        numbers = cited(match["citation"] or "", len(passages))
        made += len(numbers)
        if not numbers or made > _MAX_CITATIONS:
            return match[0]
        return "".join(_citation(number, passages[number - 1]) for number in numbers)

    answer = _CITATION_IN_PROSE.sub(linked, answer)
    # A browser ends a <p> at the first fold in it.
    return _PARAGRAPH.sub(r"<\1div", answer) if made else answer


def listing(passages: list[Json], first_number: int = 1) -> str:
    """A line for each, which opens to its text."""
    return "".join(
        markup.folded(f"[{number}] {label(passage)}", _text(passage))
        for number, passage in enumerate(passages, first_number)
    )


def section(passages: list[Json]) -> str:
    if not passages:
        return ""
    return markup.div("sources", markup.div("quiet", "Sources") + listing(passages))


def summary(passages: list[Json]) -> str:
    files = ", ".join(dict.fromkeys(passage["source"] for passage in passages))
    return f"{counted(len(passages), 'passage')} of {markup.one_line(files, 60)}"


def label(passage: Json) -> str:
    return markup.one_line(title(passage), _LONGEST_LABEL)


def _citation(number: int, passage: Json) -> str:
    name = label(passage)
    mark = f'<summary class="telo-citation" title="{markup.literal(name)}">[{number}]</summary>'
    quote = _text(passage, above=markup.div("quiet", markup.text(name)))
    return f'<details class="telo-inline">{mark}{quote}</details>'


def _text(passage: Json, above: str = "") -> str:
    side = ' dir="rtl"' if markup.is_right_to_left(passage["text"]) else ""
    return f'<div class="telo-passage"{side}>{above}{markup.text(passage["text"].strip())}</div>'
