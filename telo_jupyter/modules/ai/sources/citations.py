"""The marks by which an answer cites its passages: [1], [1, 2] and [1][2]."""

import re

#: After a name or a bracket it is an index, as in x[1] and f(x)[1]. Before "(" it is a link.
CITATION = r"(?<![A-Za-z0-9_\])\\])(?:\[[0-9]{1,3}(?:, ?[0-9]{1,3})*\])+(?!\()"

_CODE = r"(?s:```.*?(?:```|\Z))|`[^`\n]+`"
_OUTSIDE_CODE = re.compile(rf"{_CODE}|(?P<space> ?)(?P<citation>{CITATION})")


def cited(citation: str, count: int) -> list[int]:
    """Its numbers, or nothing if any is not that of one of `count` passages."""
    numbers = [int(number) for number in re.findall(r"\d+", citation)]
    return numbers if all(1 <= number <= count for number in numbers) else []


def without_citations(answer: str, count: int) -> str:
    """For later turns, in which the same numbers stand for other passages."""

    def kept(match: re.Match[str]) -> str:
        return "" if cited(match["citation"] or "", count) else match[0]

    return _OUTSIDE_CODE.sub(kept, answer).strip() or answer


def with_references_spaced(document: str) -> str:
    """A paper's own [2] becomes [ 2 ], so that a quote of it does not cite the second passage."""

    def spaced(match: re.Match[str]) -> str:
        return match[0].replace("[", "[ ").replace("]", " ]") if match["citation"] else match[0]

    return _OUTSIDE_CODE.sub(spaced, document)
