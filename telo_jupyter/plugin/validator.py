"""`jsonschema_rs`, taught Telo's keywords and the values that are not JSON. See `schemas`."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from decimal import Decimal
from functools import partial, reduce
from numbers import Real
from operator import getitem
from typing import Any

from telo_jupyter.plugin.values import Json, Stream

#: Called with the `x-telo-ref` keyword's value and the field's; gives what is wrong, if anything.
OnReference = Callable[[Any, Any], str | None]
#: Stands for the value in an error's message.
VALUE = "\0value\0"

_TYPES: dict[str, Any] = {
    "null": type(None),
    "string": str,
    "integer": int,
    "number": Real | Decimal,
    "object": dict,
    "array": list,
}
_LARGEST = 10**4000
_SURROGATE = re.compile("[\ud800-\udfff]")
#: What each part of the value that is being checked was before `_as_json`, by `id`.
_originals: ContextVar[dict[int, Any]] = ContextVar("telo_originals")


def build(schema: Any, on_reference: OnReference | None = None, within: Any = None) -> Any:
    """A validator that fetches nothing. A part of a schema has the draft of what it is `within`."""
    from jsonschema_rs import FancyRegexOptions, ValidationError

    def reference_fault(wanted: Any, value: Any, _: Json) -> str | None:
        return on_reference(wanted, value) if on_reference else None

    keywords = {
        "type": _keyword(_type_fault),
        "x-telo-type": _keyword(_telo_type_fault),
        "x-telo-stream": _keyword(_telo_type_fault),
        "x-telo-ref": _keyword(reference_fault),
        # Like `format`, these two only describe a text.
        "contentEncoding": _keyword(lambda *_: None),
        "contentMediaType": _keyword(lambda *_: None),
    }
    create = partial(
        _draft(within or schema),
        _as_json(schema, {}),
        keywords=keywords,
        validate_formats=False,
        offline=True,
        mask=VALUE,
    )
    # Patterns are read as Python and pydantic read them, where `\w` takes any letter. Some that
    # were written for JavaScript can only be read its way.
    try:
        return create(pattern_options=FancyRegexOptions(syntax="engine", size_limit=10**8))
    except ValidationError:
        return create(pattern_options=FancyRegexOptions(syntax="ecma262"))


def errors(validator: Any, value: Any) -> list[tuple[Any, Any]]:
    """Each of the library's errors, with the part of `value` that it is about."""
    originals: dict[int, Any] = {}
    plain = _as_json(value, originals)
    token = _originals.set(originals)
    try:
        found = list(validator.iter_errors(plain))
    finally:
        _originals.reset(token)
    parts = [reduce(getitem, error.instance_path, plain) for error in found]
    return [
        (error, originals.get(id(part), part)) for error, part in zip(found, parts, strict=True)
    ]


def _draft(schema: Any) -> Any:
    """Telo's schemas are draft 7, and pydantic's are 2020-12 without saying so."""
    import jsonschema_rs

    if isinstance(schema, dict) and isinstance(named := schema.get("$schema"), str):
        with suppress(jsonschema_rs.ReferencingError, ValueError):
            return jsonschema_rs.validator_cls_for({"$schema": named})
    if "'prefixItems'" in repr(schema):
        return jsonschema_rs.Draft202012Validator
    return jsonschema_rs.Draft7Validator


def _as_json(value: Any, originals: dict[int, Any]) -> Any:
    """The nearest JSON, which is all that the library takes. Our keywords judge the original."""
    plain: Any
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", str.__str__(value))
    if isinstance(value, int):
        return max(-_LARGEST, min(int(value), _LARGEST))
    if isinstance(value, dict):
        plain = {}
        for key, member in value.items():
            name = key if isinstance(key, str) else str(key)
            plain[_as_json(name, originals)] = _as_json(member, originals)
    elif isinstance(value, list):
        plain = [_as_json(item, originals) for item in value]
    elif isinstance(value, Real | Decimal) and not math.isnan(value):
        plain = math.nextafter(value, 0) if math.isinf(value) else float(value)
    else:
        plain = f"<{type(value).__name__} {id(value)}>"
    originals[id(plain)] = value
    return plain


def _keyword(fault: Callable[[Any, Any, Json], str | None]) -> type:
    """`fault` is given the keyword's value, the value to check, and the schema around them."""

    class Keyword:
        def __init__(self, schema: Json, wanted: Any, path: Any) -> None:
            self.schema, self.wanted = schema, wanted

        def validate(self, plain: Any) -> None:
            value = _originals.get().get(id(plain), plain)
            if message := fault(self.wanted, value, self.schema):
                raise ValueError(message)

    return Keyword


def _type_fault(wanted: Any, value: Any, schema: Json) -> str | None:
    names = wanted if isinstance(wanted, list) else [wanted]
    has_telo_type = schema.keys() & {"x-telo-ref", "x-telo-type", "x-telo-stream"}
    if has_telo_type or any(has_type(value, name) for name in names):
        return None
    return f"{VALUE} is not of type {', '.join(map(repr, names))}"


def has_type(value: Any, name: str) -> bool:
    if isinstance(value, bool):
        return name == "boolean"
    if name == "integer" and isinstance(value, float):
        return value.is_integer()
    return isinstance(value, _TYPES.get(name, ()))


def _telo_type_fault(wanted: Any, value: Any, _: Json) -> str | None:
    if wanted == "Telo.Bytes" and not isinstance(value, bytes):
        return "must be bytes"
    if wanted in ("Telo.Stream", True) and not isinstance(value, Stream):
        return "must be a stream"
    return None
