"""Taking every secret's value out of the documents, and putting a reference in its place."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic.alias_generators import to_camel, to_snake

from telo_jupyter.errors import TeloError
from telo_jupyter.manifest.expressions import Expression
from telo_jupyter.manifest.markers import Code
from telo_jupyter.manifest.nodes import FieldPath, Map, dotted, leaves
from telo_jupyter.manifest.source import Position
from telo_jupyter.plugin import Json
from telo_jupyter.runtime.compile.unit import APPLICATION, BUILT_IN_KINDS, written_name
from telo_jupyter.runtime.execute.runtime import Runtime
from telo_jupyter.secrets.environment import SHORTEST_PROTECTED
from telo_jupyter.secrets.masking import REDACTED, redact
from telo_jupyter.secrets.raw_text import redact_comment
from telo_jupyter.secrets.recognising import (
    is_distinctive,
    is_placeholder,
    secrets_in_setting,
    tokens_in,
)
from telo_jupyter.secrets.typed_keys import typed_keys

_CEL_TEXT = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
#: These, and values under eight characters, are taken for secrets only where they were typed.
_STOCK_PASSWORDS = {"postgres", "password"}
_NEVER_EVALUATED = {"kind", "metadata", "inputType", "outputType"}


class SecretRemover:
    def __init__(self, runtime: Runtime, documents: list[Map]) -> None:
        self.notes: list[str] = []
        #: The entries that the header's `secrets` gains.
        self.added: Json = {}
        self._declared = runtime.program.unit.section("secrets")
        #: Values, each with the secret that stands for it.
        self._names = dict(_declared_values(runtime))
        self._typed: dict[Position, set[str]] = {}
        for fields in [runtime.program.unit.header, *documents]:
            for position, value in _typed_values(fields):
                self._typed.setdefault(position, set()).add(value)
        typed = {value for values in self._typed.values() for value in values}
        self._known = {*self._names, *typed, *runtime.environment.protected}
        self._anywhere = {*self._names, *(v for v in self._known if len(v) >= 8)} - _STOCK_PASSWORDS

    def remove_from(self, fields: Map) -> Map:
        """A copy with no secret's value in it."""
        copy = fields.without()
        is_header = fields.get("kind", APPLICATION) == APPLICATION
        owner = "" if is_header else str(written_name(fields))
        declared = copy.get("secrets", {}) if is_header else {}
        for name, entry in declared.items():
            if entry.get("default") not in ("", None):
                del entry["default"]
                self.notes.append(f"The default of secrets.{name} is left out. Set {entry['env']}.")
        for path, node, at in leaves(copy):
            key = path[-1]
            is_variable_name = is_header and path[0] == "secrets" and key == "env"
            values = self._found_in(node[key], at)
            if not values or is_variable_name or _is_a_name(path):
                continue
            where = dotted([owner, *path]).removeprefix(".")
            if _takes_expressions(fields, path):
                node[key] = self._with_references(node[key], at, values, owner, path)
            elif key == "default":
                del node[key]
                self.notes.append(f"{where} holds a key, and is left out.")
            elif isinstance(node[key], str):
                node[key] = self._pattern(values, node[key]).sub(REDACTED, node[key])
                self.notes.append(f"{where} holds a key, which is replaced by {REDACTED}.")
        return copy

    def redact(self, text: str) -> str:
        return redact(text, [*self._anywhere, *tokens_in(text)])

    def redact_comment(self, comment: str) -> str:
        known = (value for value in self._known if len(value) >= SHORTEST_PROTECTED)
        return redact_comment(redact(comment, known))

    def refuse_if_in(self, text: str) -> None:
        secrets = [*filter(is_distinctive, self._anywhere), *tokens_in(text)]
        for line in text.split("\n"):
            if any(secret in line for secret in secrets):
                raise TeloError(
                    "ERR_SECRET_IN_MANIFEST",
                    "Nothing was exported: a secret's value stands where no reference can take "
                    f"its place, such as in a name or a key.\n    {self.redact(line).strip()}",
                )

    def _found_in(self, value: Any, at: Position) -> set[str]:
        if not isinstance(value, str | Expression):
            return set()
        text = str(value)
        return {each for each in {*self._anywhere, *self._typed.get(at, ())} if each in text}

    def _pattern(self, values: set[str], text: str) -> re.Pattern[str]:
        def one(value: str) -> str:
            # In postgres://postgres:postgres@host, only the third is the password.
            is_password = value not in self._anywhere and f":{value}@" in text
            return f"(?<=:){re.escape(value)}(?=@)" if is_password else re.escape(value)

        return re.compile(f"({'|'.join(map(one, sorted(values, key=len, reverse=True)))})")

    def _with_references(
        self, value: str | Expression, at: Position, found: set[str], owner: str, path: FieldPath
    ) -> Expression:
        def split(text: str) -> list[str | Code]:
            parts = enumerate(self._pattern(found, str(value)).split(text))
            return [Code(self._reference(p, owner, path)) if i % 2 else p for i, p in parts if p]

        def in_code(literal: re.Match[str]) -> str:
            quote, parts = literal[0][0], split(literal[0][1:-1])
            terms = [p.text if isinstance(p, Code) else f"{quote}{p}{quote}" for p in parts]
            return f"({' + '.join(terms)})" if Code in map(type, parts) else literal[0]

        pieces: list[str | Code] = []
        for piece in value.pieces if isinstance(value, Expression) else [value]:
            if isinstance(piece, Code):
                pieces.append(Code(_CEL_TEXT.sub(in_code, piece.text)))
                continue
            for part in split(piece):
                # Space around a lone marker is dropped, and a literal `${{` would open one.
                is_fragile = isinstance(part, str) and ("${{" in part or not part.strip())
                pieces.append(Code(repr(part)) if is_fragile else part)
        return Expression(tuple(pieces), at)

    def _reference(self, value: str, owner: str, path: FieldPath) -> str:
        if value not in self._names:
            field = self.redact(next(step for step in reversed(path) if isinstance(step, str)))
            words = re.findall("[a-z0-9]+", f"{to_snake(owner) or 'import'} {to_snake(field)}")
            taken = {*self._declared, *self.added}
            variables = {entry["env"] for entry in [*self._declared.values(), *self.added.values()]}
            stem = snake = "_".join(words)
            count = 1
            # With the prefix it never picks up a vendor's own key, which is for one address only.
            while to_camel(snake) in taken or f"TELO_{snake.upper()}" in variables:
                count += 1
                snake = f"{stem}_{count}"
            name, variable = to_camel(snake), f"TELO_{snake.upper()}"
            self._names[value], self.added[name] = name, {"env": variable, "type": "string"}
            self.notes.append(
                f"The key typed into {dotted([owner, *path]).removeprefix('.')} is now "
                f"secrets.{name}. Set {variable} in the environment or in .env."
            )
        return f"secrets.{self._names[value]}"


def _is_a_name(path: FieldPath) -> bool:
    return path[-1] in ("kind", "name") and not {"inputs", "value", "env"} & set(path)


def _takes_expressions(fields: Map, path: FieldPath) -> bool:
    kind = fields.get("kind", APPLICATION)
    if kind == APPLICATION:
        return path[0] == "targets" or (path[0] == "imports" and len(path) > 3)
    if kind in BUILT_IN_KINDS or kind.endswith(".JsonSchema"):
        return path[0] == "base"
    return path[0] not in _NEVER_EVALUATED and not {"inputType", "outputType"} & set(path)


def _declared_values(runtime: Runtime) -> Iterator[tuple[str, str]]:
    """Also of the secrets that nothing has read yet."""
    for name, entry in runtime.program.unit.section("secrets").items():
        values = [entry.get("default")]
        with suppress(TeloError):  # An unreadable .env is reported when a secret is needed.
            folder = entry.position.source.directory
            values.append(runtime.environment.known_secret(entry["env"], folder))
        for text in (value.strip() for value in values if isinstance(value, str)):
            if len(text) >= SHORTEST_PROTECTED and not is_placeholder(text):
                yield text, name


def _typed_values(fields: Map) -> Iterator[tuple[Position, str]]:
    yield from ((key.position, key.value) for key in typed_keys(fields))
    for path, node, at in leaves(fields):
        match path, node[path[-1]]:
            case [*_, str(name), "default"], str(default) if is_distinctive(default):
                keys = secrets_in_setting(name, default)
                yield from ((at, key) for key in keys if not is_placeholder(key))
