"""Accuracy against the share of rows kept.

An untrusted notebook drops inline SVG but keeps an image, which cannot see the theme. So the
picture has no background, and only mid tones.
"""

from base64 import b64encode
from math import floor

from telo_jupyter.api.evaluation.candidate import Candidate
from telo_jupyter.notebook.views.html.markup import div, text

#: With the dashes, which tell lines apart where their colours do not.
_LINES = [
    ("#2b88e0", "solid"),
    ("#c27c0e", "dashed"),
    ("#2e9b4f", "dotted"),
    ("#b877db", "solid"),
    ("#e5534b", "dashed"),
    ("#8b8b8b", "dotted"),
]
_DASHES = {"solid": "none", "dashed": "7 4", "dotted": "2 3"}
_WIDTH, _HEIGHT = 400, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 382, 10, 190
_POINTS = 40
_GREY = "#858585"

Points = list[tuple[float, float]]


def plot(candidates: list[Candidate]) -> str:
    lines = [
        [(cutoff.kept / len(each.grades), cutoff.accuracy) for cutoff in each.curve.spread(_POINTS)]
        for each in candidates
    ]
    legend = " &ensp;".join(
        f'<span class="telo-key" style="border-top:2px {dash} {colour}"></span>{text(each.name)}'
        for each, (colour, dash) in zip(candidates, _LINES, strict=False)
    )
    source = f"data:image/svg+xml;base64,{b64encode(_picture(lines).encode()).decode()}"
    words = "Accuracy against the share of rows kept"
    image = f'<img src="{source}" alt="{words}" width="{_WIDTH}" height="{_HEIGHT}">'
    return div("quiet", legend) + image


def _picture(lines: list[Points]) -> str:
    lowest = min(accuracy for line in lines for _, accuracy in line)
    step = 5 if lowest >= 0.75 else 10 if lowest >= 0.4 else 20
    bottom = min(90, floor(100 * lowest / step) * step)

    def x(share: float) -> str:
        return f"{_LEFT + share * (_RIGHT - _LEFT):.1f}"

    def y(accuracy: float) -> str:
        return f"{_TOP + (1 - accuracy) / (1 - bottom / 100) * (_BOTTOM - _TOP):.1f}"

    parts = []
    for level in range(bottom, 101, step):
        height = y(level / 100)
        parts.append(f'<path d="M{_LEFT} {height}H{_RIGHT}" stroke="{_GREY}" opacity=".3"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{height}" dy="4" text-anchor="end">{level}%</text>')
    for share in range(0, 101, 25):
        parts.append(f'<text x="{x(share / 100)}" y="{_BOTTOM + 16}">{share}%</text>')
    parts.append(f'<text x="{x(0.5)}" y="{_HEIGHT - 5}">rows kept, the surest first</text>')
    middle = (_TOP + _BOTTOM) // 2
    parts.append(f'<text transform="translate(12 {middle}) rotate(-90)">accuracy</text>')
    for line, (colour, dash) in zip(lines, _LINES, strict=False):
        points = " ".join(f"{x(share)},{y(accuracy)}" for share, accuracy in line)
        stroke = f'stroke="{colour}" stroke-width="2" stroke-dasharray="{_DASHES[dash]}"'
        parts.append(f'<polyline points="{points}" fill="none" {stroke}/>')
        parts.append(f'<circle cx="{x(line[-1][0])}" cy="{y(line[-1][1])}" r="3" fill="{colour}"/>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" fill="{_GREY}" '
        f'font-family="sans-serif" font-size="12" text-anchor="middle">{"".join(parts)}</svg>'
    )
