"""A function's type hints and docstring as a tool's schema, and JSON as its arguments."""

import functools
import inspect
import json
import warnings
from inspect import Parameter
from types import GenericAlias
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.python.docstrings import documentation
from telo_jupyter.modules.python.hints import LEFT_OUT, hint_of, unpacked_keywords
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
        description, notes = documentation(inner)
        self.described = {"description": description} if description else {}
        # What a partial has fixed is not the model's to change.
        fixed = function.keywords if inner is not function else {}
        inner = inspect.unwrap(inner)
        more: Any = None
        if parameters and parameters[-1].kind == Parameter.VAR_KEYWORD:
            keywords = parameters.pop()
            try:
                more = hint_of(keywords, inner)
                if (unpacked := unpacked_keywords(more)) is not None:
                    parameters, more = parameters + unpacked, None
                else:
                    TypeAdapter(more).json_schema()
            except Exception:
                more = Any
        self._parameters = [each for each in parameters if each.name not in fixed]
        # Fields get neutral names, since a parameter may be called `schema`, `json` or `_x`.
        fields: dict[str, Any] = {
            f"p{index}": field
            for index, each in enumerate(self._parameters)
            if (field := self._field(each, inner, notes.get(each.name)))
        }
        self._fields = set(fields)
        takes_more = more is not None and not fixed
        if takes_more and more is not Any:
            fields["__pydantic_extra__"] = dict[str, more]
        config = ConfigDict(
            extra="allow" if takes_more else "forbid", use_attribute_docstrings=True
        )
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
        positional: list[Any] = []
        named = dict(values.model_extra or {})
        # What stands before a filled `*args` cannot be passed by name.
        is_spread = any(
            p.kind == p.VAR_POSITIONAL and p.name in arguments for p in self._parameters
        )
        for index, each in enumerate(self._parameters):
            field = f"p{index}"
            is_set = each.name in arguments or isinstance(each.default, FieldInfo)
            given = field in self._fields and is_set
            value = getattr(values, field) if given else each.default
            if each.kind == each.VAR_POSITIONAL:
                positional += value if given else []
            elif each.kind == each.POSITIONAL_ONLY or (
                is_spread and each.kind != each.KEYWORD_ONLY
            ):
                positional.append(value)
            elif given:
                named[each.name] = value
        return positional, named

    def refused(self, arguments: Json) -> list[str]:
        """The arguments that are missing, not expected, or cannot be converted."""
        try:
            self._model.model_validate(arguments)
        except ValidationError as error:
            return [str(each["loc"][0]) for each in error.errors()]
        return []

    def _field(self, parameter: Parameter, function: Any, note: str | None) -> Any:
        """Nothing for a parameter that JSON cannot fill but that has a default."""
        is_variadic = parameter.kind == parameter.VAR_POSITIONAL
        default = LEFT_OUT if is_variadic else parameter.default
        try:
            annotation = hint_of(parameter, function)
            if is_variadic:
                annotation = GenericAlias(list, annotation)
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
        elif (
            annotation is Any
            and default is not LEFT_OUT
            and not isinstance(default, _JSON_DEFAULTS)
        ):
            return None
        noted: Any = {"description": note} if note else {}
        annotation = Annotated[annotation, Field(alias=parameter.name, **noted)]
        return annotation, ... if default is Parameter.empty else default


# `Parameter.empty` is a class, hence `type`.
_JSON_DEFAULTS = (str, int, float, list, tuple, dict, FieldInfo, type)
