"""JSON Schemas that users bring: checking them, and checking values against them."""

from __future__ import annotations

import asyncio
import copy
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from telo_jupyter.errors import InvokeError, did_you_mean
from telo_jupyter.manifest.nodes import FieldPath, dotted
from telo_jupyter.plugin.values import Json, Stream

#: Called with the `x-telo-ref` keyword's value and the field's; gives what is wrong, if anything.
OnReference = Callable[[Any, Any], str | None]

_MOST_LISTED = 5
_LONGEST_MESSAGE = 240
_is_loaded = False


@dataclass(frozen=True)
class Violation:
    path: FieldPath
    message: str
    value: Any = None
    #: The path ends at a key that should not be there.
    at_key: bool = False

    def __str__(self) -> str:
        return f"{dotted(self.path)}: {self.message}" if self.path else self.message


def summary(violations: list[Violation]) -> str:
    more = len(violations) - _MOST_LISTED
    return "; ".join([*map(str, violations[:_MOST_LISTED]), *[f"and {more} more"] * (more > 0)])


async def load_checker() -> None:
    """Importing jsonschema can take seconds, for which the loop would hear no interrupt."""
    global _is_loaded
    if not _is_loaded:
        await asyncio.to_thread(import_module, "jsonschema")
        _is_loaded = True


def schema_fault(schema: Any) -> Violation | None:
    """Why `schema` is not a JSON Schema, if it is not."""
    from jsonschema.exceptions import SchemaError

    # Draft 7 does not know `$defs`, so it checks nothing there, yet a `$ref` leads there.
    shared = schema.get("$defs") if isinstance(schema, dict) else None
    parts: dict[FieldPath, Any] = {(): schema}
    if isinstance(shared, dict):
        parts |= {("$defs", name): member for name, member in shared.items()}
    for path, part in parts.items():
        try:
            _dialect(schema).check_schema(part)
        except SchemaError as error:
            return Violation((*path, *error.absolute_path), _short(error.message), error.instance)
        except (ValueError, OverflowError) as error:  # From reading an address or a pattern.
            return Violation(path, str(error))
    return None


class Schema:
    """A schema, ready to check values. It never fetches a `$ref`."""

    def __init__(self, schema: Json, on_reference: OnReference | None = None) -> None:
        from jsonschema import ValidationError, validators
        from referencing import Registry

        dialect = _dialect(schema)

        def plain_type(validator: Any, wanted: Any, value: Any, here: Json) -> Iterator[Any]:
            if not here.keys() & {"x-telo-ref", "x-telo-type", "x-telo-stream"}:
                yield from dialect.VALIDATORS["type"](validator, wanted, value, here)

        def telo_type(_: Any, wanted: Any, value: Any, __: Json) -> Iterator[Any]:
            if wanted == "Telo.Bytes" and not isinstance(value, bytes):
                yield ValidationError("must be bytes")
            if wanted in ("Telo.Stream", True) and not isinstance(value, Stream):
                yield ValidationError("must be a stream")

        def reference(_: Any, wanted: Any, value: Any, __: Json) -> Iterator[Any]:
            if on_reference and (fault := on_reference(wanted, value)):
                yield ValidationError(fault)

        keywords = {"x-telo-type": telo_type, "x-telo-stream": telo_type, "x-telo-ref": reference}
        extended = validators.extend(dialect, {"type": plain_type, **keywords})  # type: ignore[no-untyped-call]
        self.schema = schema
        self._validator = extended(schema, registry=Registry())

    def violations(self, value: Any) -> list[Violation]:
        from jsonschema.exceptions import UnknownType
        from referencing.exceptions import Unresolvable

        try:
            return [m for error in self._validator.iter_errors(value) for m in _violations(error)]
        except Unresolvable as error:
            message = f"The schema's $ref '{error.ref}' points at nothing inside that schema."
        except RecursionError:
            message = "The schema's $ref leads back to itself, or the value is nested too deeply."
        except (AttributeError, TypeError, ValueError, UnknownType, re.error):
            message = "The schema cannot be applied. Does each $ref point at a schema?"
        raise InvokeError("ERR_INVALID_SCHEMA", message)


def with_defaults(schema: Any, value: Any, root: Any = None) -> Any:
    """`value` with the defaults of the schema's properties filled in, at any depth."""
    root = schema if root is None else root
    for part in _applying(schema, root, []):
        if isinstance(value, list):
            value = [with_defaults(part.get("items"), item, root) for item in value]
        elif isinstance(value, dict):
            value = dict(value)
            for name, member in part.get("properties", {}).items():
                if name in value:
                    value[name] = with_defaults(member, value[name], root)
                elif given := [each for each in _applying(member, root, []) if "default" in each]:
                    value[name] = copy.deepcopy(given[0]["default"])
    return value


def _applying(schema: Any, root: Any, found: list[Json]) -> list[Json]:
    """`schema`, and what it takes in through `allOf` or a `$ref` to a definition."""
    if isinstance(schema, dict) and not any(schema is each for each in found):
        found.append(schema)
        if match := re.fullmatch(r"#/(definitions|\$defs)/(.+)", str(schema.get("$ref"))):
            shared = root.get(match[1])
            _applying(shared.get(match[2]) if isinstance(shared, dict) else None, root, found)
        for member in schema.get("allOf", ()):
            _applying(member, root, found)
    return found


def _dialect(schema: Any) -> Any:
    """Telo's schemas are draft 7, and pydantic's are 2020-12 without saying so."""
    from jsonschema import Draft7Validator, Draft202012Validator, validators

    default = Draft202012Validator if "'prefixItems'" in repr(schema) else Draft7Validator
    named = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    return validators.validator_for(schema, default) if named else default


def _violations(error: Any) -> Iterator[Violation]:
    path = tuple(error.absolute_path)
    if error.validator != "additionalProperties":
        yield Violation(path, _short(error.message), error.instance)
        return
    known, patterns = error.schema.get("properties", {}), error.schema.get("patternProperties", {})
    for key in error.instance:
        if key not in known and not any(re.search(pattern, key) for pattern in patterns):
            hint = did_you_mean(str(key), known).removesuffix("?")
            yield Violation(
                (*path, key), f"not expected.{hint}?" if hint else "not expected", None, True
            )


def _short(message: str) -> str:
    """A message quotes the value first and ends with the rule, so a long one loses its middle."""
    half = _LONGEST_MESSAGE // 2
    if len(message) <= _LONGEST_MESSAGE:
        return message
    # Cut at spaces: half of a secret would no longer be recognised, and so not be redacted.
    return f"{message[:half].rpartition(' ')[0]} … {message[-half:].partition(' ')[2]}".strip()
