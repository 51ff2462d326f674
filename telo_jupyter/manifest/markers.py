"""Finding `${{ }}` in a text. Manifests put CEL there, and prompts Python."""

import re
from dataclasses import dataclass

# An escape outside a string is skipped: if each \" could open a string that never closes, the
# search would take quadratic time.
_STRING_OR_BRACE = re.compile(
    r"""  "{3} (?: \\. | [^\\] )*? "{3}  |  " (?: \\. | [^"\\\n] )*+ "
        | '{3} (?: \\. | [^\\] )*? '{3}  |  ' (?: \\. | [^'\\\n] )*+ '
        | \\ [\\"'] | [{}]
    """,
    re.DOTALL | re.VERBOSE,
)


@dataclass(frozen=True)
class Code:
    text: str


class UnclosedMarkerError(ValueError):
    def __init__(self, index: int) -> None:
        super().__init__("This ${{ is never closed with }}.")
        self.index = index


def split_markers(text: str) -> list[str | Code]:
    """Literal pieces and code, in order. Code may hold braces and quoted `}}`."""
    pieces: list[str | Code] = []
    done = 0
    while (start := text.find("${{", done)) >= 0:
        end = _end_of_code(text, start)
        pieces += [text[done:start], Code(text[start + 3 : end].strip())]
        done = end + 2
    return [piece for piece in [*pieces, text[done:]] if piece != ""]


def _end_of_code(text: str, start: int) -> int:
    depth = 0
    for token in _STRING_OR_BRACE.finditer(text, start + 3):
        if token[0] == "{":
            depth += 1
        elif token[0] == "}" and depth:
            depth -= 1
        elif token[0] == "}" and text.startswith("}}", token.start()):
            return token.start()
    raise UnclosedMarkerError(start)
