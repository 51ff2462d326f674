"""JSON as models write it: amid prose, or with the habits of Python and JavaScript.

Only the spelling changes. Libraries that repair JSON also guess at values and close what was cut,
which would turn a broken answer into a wrong one.
"""

import json
import re
from contextlib import suppress

_TOKEN = re.compile(
    r"""(?P<space> \s+ | //[^\n]* | \#[^\n]* | /\*.*?(?:\*/|\Z) )
      | (?P<string> "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+' | “[^”“]*+” )
      | (?P<word> [\w$.+-][\w$.+'-]* )
      | (?P<cut_string> ["'].* )
      | .""",
    re.DOTALL | re.VERBOSE,
)
_OPENER = re.compile(r"[{\[]")
_STARTS_AS_JSON = re.compile(
    r"""[{\[]\s*(?:["'“{\[\d/#-]|[\w$]+\s*:(?!//)|(?i:true|false|null|none)\b|\Z)"""
)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
#: Each bracket that is never closed costs a pass over the text.
_MAX_STRAY_BRACKETS = 20


def as_strict_json(text: str) -> str | None:
    """`text` as strict JSON, if it is one whole value."""
    tokens = [token for token in _TOKEN.finditer(text) if token.lastgroup != "space"]
    words = ["", *(token[0] for token in tokens), ""]
    pieces = []
    with suppress(ValueError, RecursionError):
        for token, before, after in zip(tokens, words, words[2:], strict=False):
            if token.lastgroup == "string":
                pieces.append(_double_quoted(token[0]))
            elif token.lastgroup == "word" and after == ":":
                pieces.append(json.dumps(token[0]))
            elif not (token[0] == "," and after in ("}", "]") and before not in ("{", "[")):
                pieces.append(_PYTHON_WORDS.get(token[0], token[0]))
        json.loads(strict := " ".join(pieces), parse_constant=int)  # `int` refuses NaN.
        return strict
    return None


def _double_quoted(string: str) -> str:
    swaps = {"\\'": "'", '"': '\\"'}
    inner = re.sub(r'\\.|"', lambda found: swaps.get(found[0], found[0]), string[1:-1])
    return json.dumps(json.loads(f'"{inner}"', strict=False))


def bracketed(text: str) -> list[str]:
    """The outermost `{...}` and `[...]` in `text`. Raises `ValueError` if JSON is left open."""
    spans, position, strays = [], 0, 0
    while opener := _OPENER.search(text, position):
        if end := end_of_brackets(text, opener.start()):
            spans.append(text[opener.start() : end])
        elif _STARTS_AS_JSON.match(text, opener.start()) or strays == _MAX_STRAY_BRACKETS:
            raise ValueError("its JSON is never closed")
        else:
            strays += 1
        position = end or opener.end()
    return spans


def end_of_brackets(text: str, start: int) -> int | None:
    """Just past the bracket that closes the one at `start`."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token[0] in ("{", "["):
            depth += 1
        elif token[0] in ("}", "]"):
            depth -= 1
        if depth == 0:
            return token.end()
    return None
