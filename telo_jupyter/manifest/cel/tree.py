"""An expression's text to a small tree, by cel-python's grammar."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, Literal

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from telo_jupyter.errors import did_you_mean
from telo_jupyter.manifest.cel.data import MAX_DEPTH, ExpressionError
from telo_jupyter.manifest.cel.functions import FUNCTIONS
from telo_jupyter.manifest.cel.values import Int, Uint

MAX_CHARACTERS = 50_000

# The grammar lacks optional access and trailing commas. Its literals are replaced because its
# pattern for strings takes exponential time on an unclosed one.
_GRAMMAR_CHANGES = r"""
%extend member: member "." "?" IDENT -> optional_dot
    | member "[" "?" expr "]" -> optional_index
%override exprlist: expr ("," expr)* ","?
%override mapinits: expr ":" expr ("," expr ":" expr)* ","?
%override relation_in: relation _IN
%override literal: NUMBER -> number | QUOTED -> quoted
_IN: /in\b/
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
    grammar = (files("celpy") / "cel.lark").read_text(encoding="utf-8") + _GRAMMAR_CHANGES
    return Lark(
        grammar, parser="lalr", start="expr", maybe_placeholders=False, transformer=_Builder()
    )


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


def _operator(symbol: str) -> Callable[..., tuple[Any, ...]]:
    return lambda _, *left: (symbol, *left)


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    """One method for each rule of the grammar."""

    relation_lt, relation_le, relation_gt = _operator("<"), _operator("<="), _operator(">")
    relation_ge, relation_eq, relation_ne = _operator(">="), _operator("=="), _operator("!=")
    relation_in, addition_add, addition_sub = _operator("in"), _operator("+"), _operator("-")
    multiplication_mul, multiplication_div = _operator("*"), _operator("/")
    multiplication_mod, unary_not, unary_neg = _operator("%"), _operator("!"), _operator("-")

    def expr(self, *parts: Node) -> Node:
        return _node("choice", None, *parts) if len(parts) > 1 else parts[0]

    def conditionalor(self, *parts: Node) -> Node:
        return _node("logic", "||", *parts) if len(parts) > 1 else parts[0]

    def conditionaland(self, *parts: Node) -> Node:
        return _node("logic", "&&", *parts) if len(parts) > 1 else parts[0]

    def relation(self, first: Any, last: Node | None = None) -> Any:
        return first if last is None else _node("operator", first[0], *first[1:], last)

    addition = multiplication = unary = member = primary = paren_expr = relation

    def exprlist(self, *parts: Node) -> tuple[Node, ...]:
        return parts

    mapinits = exprlist

    def list_lit(self, items: tuple[Node, ...] = ()) -> Node:
        return _node("list", None, *items)

    def map_lit(self, keys_and_values: tuple[Node, ...] = ()) -> Node:
        return _node("map", None, *keys_and_values)

    def member_object(self, *_: Any) -> Node:
        raise _invalid("An operator is missing before '{'.")

    def ident(self, name: str) -> Node:
        if name in _CONSTANTS:
            return _node("literal", _CONSTANTS[name])
        return _node("name", str(name))

    def dot_ident(self, *_: Any) -> Node:
        raise _invalid("A name is missing before '.'.")

    dot_ident_arg = dot_ident

    def member_index(self, target: Node, key: Node) -> Node:
        return _node("member", None, target, key)

    def optional_index(self, target: Node, key: Node) -> Node:
        return _node("optional", None, target, key)

    def member_dot(self, target: Node, name: str) -> Node:
        return self.member_index(target, _node("literal", str(name)))

    def optional_dot(self, target: Node, name: str) -> Node:
        return self.optional_index(target, _node("literal", str(name)))

    def ident_arg(self, name: str, arguments: tuple[Node, ...] = ()) -> Node:
        if name in _LOOPS:
            raise _invalid(f"{name} is written as in: items.{name}(x, x > 0)")
        if name != "has":
            return _call(str(name), *arguments)
        if len(arguments) != 1 or arguments[0].form not in ("member", "optional"):
            raise _invalid("has() takes one member, as in: has(inputs.name)")
        return _node("has", None, *arguments[0].parts)

    def member_dot_arg(self, target: Node, name: str, arguments: tuple[Node, ...] = ()) -> Node:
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
