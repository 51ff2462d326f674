"""A function's type hints and docstring as a tool's schema, and JSON as its arguments."""

import functools
import inspect
import json
import re
import sys
import warnings
from inspect import Parameter
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from telo_jupyter.errors import InvokeError
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.schemas import Violation, summary
from telo_jupyter.plugin.secrets import may_hold_a_secret


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _code_of(function: Any) -> Any:
    """`%autoreload` keeps an edited function's object, and puts new code into it."""
    inner = function.func if isinstance(function, functools.partial) else function
    return getattr(inspect.unwrap(inner), "__code__", None)


def _holds_a_key(parameter: str, default: Any) -> bool:
    """As in `api_key=os.environ["KEY"]`. The schema goes to the model, and into recordings."""
    is_text_or_holds_some = isinstance(default, str | list | dict)
    return is_text_or_holds_some and may_hold_a_secret(json.dumps({parameter: default}))


class Signature:
    def __init__(self, function: Any, name: str) -> None:
        if not callable(function):
            kind = type(function).__name__
            raise InvokeError("ERR_INVALID_CONFIG", f"'{name}' is a {kind}, not a function.")
        self.function = function
        self._code = _code_of(function)
        self.name = name
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            message = f"'{name}' has no signature to read. Wrap it in a function with type hints."
            raise InvokeError("ERR_INVALID_CONFIG", message) from None
        inner = function.func if isinstance(function, functools.partial) else function
        description, notes = _read_docstring(inspect.getdoc(inner) or "")
        self.described = {"description": description} if description else {}
        # What a partial has fixed is not the model's to change.
        fixed = function.keywords if inner is not function else {}
        self._parameters = [
            p
            for p in parameters
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and p.name not in fixed
        ]
        # Fields get neutral names, since a parameter may be called `schema`, `json` or `_x`.
        fields: dict[str, Any] = {
            f"p{index}": field
            for index, each in enumerate(self._parameters)
            if (field := self._field(each, inspect.unwrap(inner), notes.get(each.name)))
        }
        takes_more = not fixed and any(p.kind == p.VAR_KEYWORD for p in parameters)
        config = ConfigDict(extra="allow" if takes_more else "forbid")
        self._model = create_model("Arguments", __config__=config, **fields)
        with warnings.catch_warnings(action="ignore"):  # A default that JSON cannot hold.
            self.schema: Json = self._model.model_json_schema(schema_generator=_WithoutTitles)
        del self.schema["title"]
        for parameter, about in self.schema["properties"].items():
            if _holds_a_key(parameter, about.get("default")):
                del about["default"]

    def describes(self, function: Any) -> bool:
        # Each look-up of a bound method gives a new object, equal to the last.
        is_same = callable(function) and self.function == function
        return bool(is_same) and self._code is _code_of(function)

    def convert(self, arguments: Json) -> tuple[list[Any], Json]:
        try:
            values = self._model.model_validate(arguments)
        except ValidationError as error:
            faults = summary([Violation(each["loc"], each["msg"]) for each in error.errors()])
            message = f'invalid arguments for "{self.name}": {faults}'
            raise InvokeError("ERR_INPUT_INVALID", message) from None
        positional, named = [], dict(values.model_extra or {})
        for index, each in enumerate(self._parameters):
            given = f"p{index}" in values.model_fields_set or isinstance(each.default, FieldInfo)
            value = getattr(values, f"p{index}") if given else each.default
            if each.kind == each.POSITIONAL_ONLY:
                positional.append(value)
            elif given:
                named[each.name] = value
        return positional, named

    def _field(self, parameter: Parameter, function: Any, note: str | None) -> Any:
        """Nothing for a parameter that JSON cannot fill but that has a default."""
        default = parameter.default
        try:
            annotation = _annotation(parameter, function)
            TypeAdapter(annotation).json_schema()
        except Exception as error:
            if default is not Parameter.empty:
                return None
            why = error if isinstance(error, NameError) else "a model can only send JSON"
            raise InvokeError(
                "ERR_INVALID_CONFIG",
                f"The parameter '{parameter}' of {self.name}() cannot be filled: {why}.\n"
                "Hint it as a type such as str or datetime.date, give it a default, or have the "
                "function use a variable of the notebook.",
            ) from None
        if default is None:
            annotation = annotation | None if annotation is not Any else Any
        elif annotation is Any and not isinstance(default, _JSON_DEFAULTS):
            return None
        noted: Any = {"description": note} if note else {}
        annotation = Annotated[annotation, Field(alias=parameter.name, **noted)]
        return annotation, ... if default is Parameter.empty else default


# `Parameter.empty` is a class, hence `type`.
_JSON_DEFAULTS = (str, int, float, list, tuple, dict, FieldInfo, type)


def _annotation(parameter: Parameter, function: Any) -> Any:
    """Resolved one by one, so that a return type that is never imported does no harm."""
    if parameter.annotation is Parameter.empty:
        return Any
    module = sys.modules.get(getattr(function, "__module__", ""))
    names = getattr(function, "__globals__", vars(module) if module else {})
    holder = SimpleNamespace(__annotations__={"it": parameter.annotation})
    return get_type_hints(holder, names, include_extras=True)["it"]


def _read_docstring(text: str) -> tuple[str, dict[str, str | None]]:
    """The description, and each parameter's. Google, NumPy and Sphinx styles are understood."""
    import docstring_parser

    try:
        parsed = docstring_parser.parse(f"\n{text}")
    except (docstring_parser.ParseError, IndexError, ValueError):
        return text, {}
    parts = [(parsed.description or "").strip()]
    if parsed.returns and parsed.returns.description:
        parts.append(f"Returns: {parsed.returns.description}")
    notes = {
        name: each.description
        for each in parsed.params
        for name in re.split(r",\s*", each.arg_name)
    }
    return "\n".join(filter(None, parts)), notes
