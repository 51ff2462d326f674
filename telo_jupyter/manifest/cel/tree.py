"""An expression's text to a small tree."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from telo_jupyter.errors import did_you_mean
from telo_jupyter.manifest.cel.data import MAX_DEPTH, ExpressionError
from telo_jupyter.manifest.cel.functions import FUNCTIONS
from telo_jupyter.manifest.cel.values import Int, Uint

MAX_CHARACTERS = 50_000

# CEL without its message literals, from the loosest operator to the tightest. `_Builder` has a
# method for each name after `->`.
_GRAMMAR = r"""
?expr: either | either "?" either ":" expr -> choice
?either: both | either OR both -> logic
?both: relation | both AND relation -> logic
?relation: sum | relation COMPARISON sum -> binary
?sum: product | sum (PLUS | MINUS) product -> binary
?product: signed | product FACTOR signed -> binary
?signed: member | (NOT | MINUS) signed -> unary
?member: primary
    | member "." NAME -> member_dot
    | member "." "?" NAME -> optional_dot
    | member "." NAME "(" items? ")" -> method_call
    | member "[" expr "]" -> member_index
    | member "[" "?" expr "]" -> optional_index
?primary: "(" expr ")"
    | NAME -> name
    | NAME "(" items? ")" -> function_call
    | "[" items? "]" -> list_literal
    | "{" pairs? "}" -> map_literal
    | NUMBER -> number
    | QUOTED -> quoted
items: expr ("," expr)* ","?
pairs: expr ":" expr ("," expr ":" expr)* ","?

%ignore /[\t\n\f\r ]+/
%ignore COMMENT
COMMENT.2: /\/\/.*/
OR: "||"
AND: "&&"
COMPARISON: /[<>]=?|[=!]=|in\b/
PLUS: "+"
MINUS: "-"
FACTOR: "*" | "/" | "%"
NOT: "!"
NAME: /[_a-zA-Z][_a-zA-Z0-9]*/
NUMBER.2: /0[xX][0-9a-fA-F]+[uU]?|[0-9]+[uU]|([0-9]*\.)?[0-9]+([eE][-+]?[0-9]+)?/
QUOTED.2: /[bB]?[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"\n]*"|'[^'\n]*')/s
    | /[bB]?(?:"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3})/s
    | /[bB]?(?:"(?!"")(?:\\.|[^"\\\n])*"|'(?!'')(?:\\.|[^'\\\n])*')/s
"""
_ESCAPE = re.compile(
    r"""\\(?:([abfnrtv\\?"'`])|([0-3][0-7]{2})|"""
    r"""([xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|)"""
)
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_CONSTANTS = {"true": True, "false": False, "null": None}
_LOOPS = {"all": (2,), "exists": (2,), "exists_one": (2,), "filter": (2,), "map": (2, 3)}
_HINTS = {
    "and": "Write && for 'and'.",
    "or": "Write || for 'or'.",
    "if": "Write a choice as: condition ? this : that",
    "{": "An operator is missing before '{'.",
    ".": "A name is missing before '.'.",
    "=": "Write == to compare.",
    **dict.fromkeys("'\"", "This quote is never closed."),
    **dict.fromkeys("‘’“”", "Use straight quotes."),
    "\u00a0": "Retype this non-breaking space as an ordinary one.",
}


Form = Literal[
    "literal",
    "name",
    "list",
    "map",
    "operator",
    "call",
    "logic",
    "choice",
    "member",
    "optional",
    "has",
    "fallback",
    "bind",
    "loop",
]


@dataclass(frozen=True, eq=False)
class Node:
    form: Form
    #: A literal's value, or the name of a variable, an operator or a function.
    label: Any
    parts: tuple[Node, ...]
    depth: int


@lru_cache(maxsize=1024)
def parse(code: str) -> Node:
    if len(code) > MAX_CHARACTERS:
        raise _invalid(f"The expression is past the limit of {MAX_CHARACTERS:,} characters.")
    try:
        root: Any = _parser().parse(code)
    except UnexpectedInput as error:
        raise _invalid(_explain(error, code)) from None
    assert isinstance(root, Node)
    return root


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", start="expr", transformer=_Builder())


def _invalid(message: str) -> ExpressionError:
    return ExpressionError(message, "CEL_SYNTAX_ERROR")


def _explain(error: UnexpectedInput, code: str) -> str:
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return "The expression ends too early." if code.strip() else "The expression is empty."
    index = error.pos_in_stream or 0
    word = re.match(r"\w+|.?", code[index:], re.DOTALL)
    hint = _HINTS.get(word[0], "") if word else ""
    return f"The expression is not valid CEL at character {index + 1}. {hint}".strip()


def _node(form: Form, label: Any, *parts: Node) -> Node:
    depth = 1 + max((part.depth for part in parts), default=0)
    if depth > MAX_DEPTH:
        raise _invalid(f"The expression is nested past the limit of {MAX_DEPTH} levels.")
    return Node(form, label, parts, depth)


def _call(name: str, *arguments: Node) -> Node:
    if name not in FUNCTIONS:
        hint = did_you_mean({"len": "size"}.get(name, name), [*FUNCTIONS, *_LOOPS, "has"])
        raise _invalid(f"There is no function '{name}'.{hint}")
    if not FUNCTIONS[name].takes(len(arguments)):
        raise _invalid(f"The number of arguments does not fit {FUNCTIONS[name]}.")
    return _node("call", name, *arguments)


def _unescape(body: str, binary: bool) -> str:
    """The text that `body` spells or, if `binary`, its bytes as Latin-1."""

    def character(match: re.Match[str]) -> str:
        simple, octal, hexadecimal = match.groups()
        if simple:
            return _CONTROLS.get(simple, simple)
        if not (octal or hexadecimal):
            raise _invalid(r"A string has an unknown escape. For a pattern, write r'\d' or '\\d'.")
        point = int(octal, 8) if octal else int(hexadecimal[1:], 16)
        if point > (0xFF if binary else 0x10FFFF):
            raise _invalid("A string has an escape that is no character.")
        return chr(point)

    return _ESCAPE.sub(character, body)


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    """One method for each rule of the grammar."""

    def choice(self, *parts: Node) -> Node:
        return _node("choice", None, *parts)

    def logic(self, left: Node, symbol: str, right: Node) -> Node:
        return _node("logic", str(symbol), left, right)

    def binary(self, left: Node, symbol: str, right: Node) -> Node:
        return _node("operator", str(symbol), left, right)

    def unary(self, symbol: str, operand: Node) -> Node:
        return _node("operator", str(symbol), operand)

    def items(self, *parts: Node) -> tuple[Node, ...]:
        return parts

    pairs = items

    def list_literal(self, items: tuple[Node, ...] = ()) -> Node:
        return _node("list", None, *items)

    def map_literal(self, keys_and_values: tuple[Node, ...] = ()) -> Node:
        return _node("map", None, *keys_and_values)

    def name(self, name: str) -> Node:
        if name in _CONSTANTS:
            return _node("literal", _CONSTANTS[name])
        return _node("name", str(name))

    def member_index(self, target: Node, key: Node) -> Node:
        return _node("member", None, target, key)

    def optional_index(self, target: Node, key: Node) -> Node:
        return _node("optional", None, target, key)

    def member_dot(self, target: Node, name: str) -> Node:
        return self.member_index(target, _node("literal", str(name)))

    def optional_dot(self, target: Node, name: str) -> Node:
        return self.optional_index(target, _node("literal", str(name)))

    def function_call(self, name: str, arguments: tuple[Node, ...] = ()) -> Node:
        if name in _LOOPS:
            raise _invalid(f"{name} is written as in: items.{name}(x, x > 0)")
        if name != "has":
            return _call(str(name), *arguments)
        if len(arguments) != 1 or arguments[0].form not in ("member", "optional"):
            raise _invalid("has() takes one member, as in: has(inputs.name)")
        return _node("has", None, *arguments[0].parts)

    def method_call(self, target: Node, name: str, arguments: tuple[Node, ...] = ()) -> Node:
        qualified = f"{target.label}.{name}" if target.form == "name" else ""
        starts_with_name = bool(arguments) and arguments[0].form == "name"
        if qualified == "cel.bind":
            if len(arguments) != 3 or not starts_with_name:
                raise _invalid("cel.bind is written as in: cel.bind(x, 1 + 2, x * x)")
            return _node("bind", arguments[0].label, *arguments[1:])
        if name in _LOOPS:
            if len(arguments) not in _LOOPS[name] or not starts_with_name:
                raise _invalid(f"{name} is written as in: items.{name}(x, x > 0)")
            return _node("loop", (str(name), arguments[0].label), target, *arguments[1:])
        if qualified in FUNCTIONS:
            return _call(qualified, *arguments)
        if name in ("orValue", "or") and len(arguments) == 1:
            return _node("fallback", str(name), target, *arguments)
        return _call(str(name), target, *arguments)

    def number(self, text: str) -> Node:
        digits = text.lower().removesuffix("u")
        if not (digits.isdigit() or digits.startswith("0x")):
            return _node("literal", float(digits))
        cls = Uint if text[-1] in "uU" else Int
        value = int(digits[:30], 16 if "x" in digits else 10)
        # The least int is written as the negation of a number one past the greatest.
        if len(digits) > 30 or value >= cls.span.stop + (cls is Int):
            raise _invalid("A number does not fit 64 bits. Add .0 to make it a double.")
        return _node("literal", cls(value))

    def quoted(self, text: str) -> Node:
        rest = text.lstrip("bBrR")
        prefix = text[: -len(rest)].lower()
        width = 3 if rest[:3] in ('"""', "'''") else 1
        body, binary = rest[width:-width], "b" in prefix
        if binary:
            body = body.encode("utf-8", "surrogatepass").decode("latin-1")
        if "r" not in prefix:
            body = _unescape(body, binary)
        if binary:
            return _node("literal", body.encode("latin-1"))
        # An emoji may be escaped as two halves, as in JSON.
        joined = body.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return _node("literal", joined)
