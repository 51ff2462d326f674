"""Running an expression's tree.

The library cel-python does not serve: its errors quote the whole scope, secrets included, and it
neither reads a scope lazily nor mixes the types of numbers.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from telo_jupyter.manifest.cel import budget, operators
from telo_jupyter.manifest.cel.data import (
    MISSING,
    TOO_DEEP,
    ExpressionError,
    look_up,
    no_such_key,
)
from telo_jupyter.manifest.cel.functions import FUNCTIONS
from telo_jupyter.manifest.cel.tree import Form, Node, parse
from telo_jupyter.manifest.cel.values import (
    TYPE_NAMES,
    Failure,
    Optional,
    Type,
    as_result,
    is_whole,
    kind,
)

#: The variables of the macros around a node.
Bound = dict[str, Any]


def evaluate(code: str, scope: Mapping[str, Any]) -> Any:
    """The value of `code`, as plain data. What a lazy `scope` raises passes through."""
    try:
        with budget.fresh():
            return as_result(_Evaluator(scope).value(parse(code), {}))
    except Failure as failure:
        raise ExpressionError(str(failure)) from None
    except RecursionError:
        raise ExpressionError(TOO_DEEP) from None


class _NoSuchKey(Failure):
    """Looks for a near key only when shown, since `||` may absorb one for each item of a list."""

    def __str__(self) -> str:
        return no_such_key(*self.args)


class _Evaluator:
    def __init__(self, scope: Mapping[str, Any]) -> None:
        self.scope = scope
        self.read: dict[str, Any] = {}

    def value(self, node: Node, bound: Bound) -> Any:
        budget.spend(1)
        return _METHOD_OF_FORM[node.form](self, node, bound)

    def condition(self, node: Node, bound: Bound) -> bool:
        value = self.value(node, bound)
        if not isinstance(value, bool):
            raise Failure(f"A condition must be true or false; this one is of type {kind(value)}.")
        return value

    def any_is(self, decisive: bool, conditions: Iterable[tuple[Node, Bound]]) -> bool:
        """As CEL has it, one decisive condition outweighs failures before it and after it."""
        failure = None
        for node, bound in conditions:
            try:
                if self.condition(node, bound) is decisive:
                    return True
            except Failure as error:
                failure = failure or error
        if failure:
            raise failure
        return False

    def on_literal(self, node: Node, bound: Bound) -> Any:
        return node.label

    def on_name(self, node: Node, bound: Bound) -> Any:
        name = node.label
        if name in bound:
            return bound[name]
        if name not in self.read:
            self.read[name] = look_up(self.scope, name)
        if self.read[name] is not MISSING:
            return self.read[name]
        if name in TYPE_NAMES:
            return Type(name)
        raise _NoSuchKey(name, [*self.scope, *bound], "name")

    def on_list(self, node: Node, bound: Bound) -> list[Any]:
        return [self.value(part, bound) for part in node.parts]

    def on_map(self, node: Node, bound: Bound) -> dict[Any, Any]:
        values = self.on_list(node, bound)
        members = dict(zip(map(_key, values[::2]), values[1::2], strict=True))
        if 2 * len(members) < len(values):
            raise Failure("A map has the same key twice.")
        return members

    def on_operator(self, node: Node, bound: Bound) -> Any:
        apply = operators.binary if len(node.parts) == 2 else operators.unary
        return apply(node.label, *self.on_list(node, bound))

    def on_call(self, node: Node, bound: Bound) -> Any:
        return FUNCTIONS[node.label](self.on_list(node, bound))

    def on_logic(self, node: Node, bound: Bound) -> bool:
        decisive: bool = node.label == "||"
        return self.any_is(decisive, ((part, bound) for part in node.parts)) == decisive

    def on_choice(self, node: Node, bound: Bound) -> Any:
        test, then, otherwise = node.parts
        return self.value(then if self.condition(test, bound) else otherwise, bound)

    def on_member(self, node: Node, bound: Bound) -> Any:
        target, key = self.on_list(node, bound)
        if isinstance(target, Optional):
            return _optional_member(target, key, node)
        if (found := _member(target, key, node)) is not MISSING:
            return found
        if kind(target) == "list":
            raise Failure(f"The index is outside a list of {len(target)}.")
        if _is_written_out(key, node):
            raise _NoSuchKey(key, target)
        raise Failure("The map has no such key.")

    def on_optional(self, node: Node, bound: Bound) -> Optional:
        target, key = self.on_list(node, bound)
        return _optional_member(target, key, node)

    def on_has(self, node: Node, bound: Bound) -> bool:
        target, key = self.on_list(node, bound)
        if isinstance(target, Mapping):
            return _key(key) in target
        return _optional_member(target, key, node).value is not MISSING

    def on_fallback(self, node: Node, bound: Bound) -> Any:
        first = self.value(node.parts[0], bound)
        if not isinstance(first, Optional):
            raise Failure(f"{node.label}() follows an optional access, as in: inputs.?name")
        if first.value is MISSING:
            return self.value(node.parts[1], bound)
        return first if node.label == "or" else first.value

    def on_bind(self, node: Node, bound: Bound) -> Any:
        initial, body = node.parts
        return self.value(body, {**bound, node.label: self.value(initial, bound)})

    def on_loop(self, node: Node, bound: Bound) -> Any:
        macro, variable = node.label
        source, *filters, body = node.parts
        items = self.value(source, bound)
        if kind(items) not in ("list", "map"):
            raise Failure(f"{macro}() applies to a list or a map, not to {kind(items)}.")
        turns = ({**bound, variable: item} for item in items)
        if macro in ("exists", "all"):
            decisive: bool = macro == "exists"
            return self.any_is(decisive, ((body, turn) for turn in turns)) == decisive
        if macro == "map":
            kept = (turn for turn in turns if not filters or self.condition(filters[0], turn))
            return [self.value(body, turn) for turn in kept]
        matching = [turn[variable] for turn in turns if self.condition(body, turn)]
        return matching if macro == "filter" else len(matching) == 1


_METHOD_OF_FORM: dict[Form, Callable[[_Evaluator, Node, Bound], Any]] = {
    "literal": _Evaluator.on_literal,
    "name": _Evaluator.on_name,
    "list": _Evaluator.on_list,
    "map": _Evaluator.on_map,
    "operator": _Evaluator.on_operator,
    "call": _Evaluator.on_call,
    "logic": _Evaluator.on_logic,
    "choice": _Evaluator.on_choice,
    "member": _Evaluator.on_member,
    "optional": _Evaluator.on_optional,
    "has": _Evaluator.on_has,
    "fallback": _Evaluator.on_fallback,
    "bind": _Evaluator.on_bind,
    "loop": _Evaluator.on_loop,
}


def _key(value: Any) -> Any:
    if kind(value) not in operators.KEYS:
        raise Failure(f"A map's key is a string, a number or a bool, not {kind(value)}.")
    return value


def _is_written_out(key: Any, access: Node) -> bool:
    """Whether a message may quote `key`. A computed one may be a secret."""
    return isinstance(key, str) and access.parts[1].form == "literal"


def _member(target: Any, key: Any, access: Node) -> Any:
    if isinstance(target, Mapping):
        return look_up(target, _key(key))
    if kind(target) == "list" and is_whole(key):
        return target[int(key)] if 0 <= key < len(target) else MISSING
    if _is_written_out(key, access):
        raise Failure(f"'{key}' is read from a value that is not a map.")
    if kind(target) == "list":
        raise Failure("A list's index must be a whole number.")
    raise Failure(f"[ ] applies to a list or a map, not to {kind(target)}.")


def _optional_member(target: Any, key: Any, access: Node) -> Optional:
    if isinstance(target, Optional):
        target = target.value
    absent = target is MISSING or target is None
    return Optional() if absent else Optional(_member(target, key, access))
