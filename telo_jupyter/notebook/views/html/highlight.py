"""Code, highlighted with the Pygments classes that JupyterLab and nbconvert colour by theme."""

from functools import cache
from itertools import groupby
from typing import Any

from telo_jupyter.notebook.views.html.markup import clean, is_right_to_left, literal

# The model names the language, and a little-used lexer can take exponential time.
_LANGUAGES = frozenset(
    """bash c c# c++ cpp cs csharp css docker dockerfile go haskell html ini java javascript js
    json julia kotlin latex lua make makefile matlab php powershell py python python3 r rb ruby rs
    rust scala sh shell sql swift tex toml ts typescript xml yaml zsh""".split()  # noqa: SIM905
)
_ALIASES = {"yml": "yaml", "ipython": "python", "jsonc": "json", "jsx": "js", "tsx": "ts"}
# Common lexers are quadratic on odd input, so longer code is shown without colour.
_LONGEST_CODE = 16_000
_LONGEST_LINE = 400
_CLASSES = {
    "Token.Keyword": "k",
    "Token.Name.Tag": "k",
    "Token.Operator.Word": "k",
    "Token.Operator": "o",
    "Token.Literal.String": "s",
    "Token.Literal.Number": "m",
    "Token.Comment": "c",
}


def highlighted(code: str, language: str) -> str:
    """The inside of an element whose class is `highlight`."""
    name = _ALIASES.get(language.lower(), language.lower())
    too_long = len(code) > _LONGEST_CODE or max(map(len, code.split("\n"))) > _LONGEST_LINE
    if name not in _LANGUAGES or too_long:
        return literal(code)
    pieces = []
    for css, run in groupby(_lexer(name).get_tokens(clean(code)), lambda token: _class(token[0])):
        piece = literal("".join(value for _, value in run))
        pieces.append(f'<span class="{css}">{piece}</span>' if css else piece)
    return "".join(pieces)


def listing(code: str, language: str = "") -> str:
    """A block of code."""
    inside = highlighted(code.removesuffix("\n"), language)
    side = ' dir="rtl"' if not language and is_right_to_left(code) else ""
    block = f'<pre class="telo-code"{side}>\n{inside}</pre>'
    return f'<div class="telo-listing highlight" dir="ltr">{block}</div>'


@cache
def _lexer(name: str) -> Any:
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(name, stripnl=False, ensurenl=False, startinline=True)


@cache
def _class(token_type: Any) -> str:
    if token_type is None:
        return ""
    return _CLASSES.get(str(token_type)) or _class(token_type.parent)
