"""A parameter's type hint, as pydantic takes it."""

import inspect
import sys
import typing
from inspect import Parameter
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, NotRequired, Required, Union, get_args, get_origin

import typing_extensions
from pydantic import Field


def hint_of(parameter: Parameter, function: Any) -> Any:
    """Resolved one by one, so that a return type that is never imported does no harm."""
    if parameter.annotation is Parameter.empty:
        return Any
    module = sys.modules.get(getattr(function, "__module__", ""))
    method = function.__init__ if inspect.isclass(function) else type(function).__call__
    names = getattr(function, "__globals__", None) or {
        **getattr(method, "__globals__", {}),
        **(vars(module) if module else {}),
    }
    holder = SimpleNamespace(__annotations__={"it": parameter.annotation})
    return _for_pydantic(typing.get_type_hints(holder, names, include_extras=True)["it"], {})


def unpacked_keywords(hint: Any) -> list[Parameter] | None:
    """The parameters that `**options: Unpack[Options]` stands for."""
    if get_origin(hint) not in (typing.Unpack, typing_extensions.Unpack):
        return None
    (options,) = get_args(hint)
    parameters = []
    for name, member in typing.get_type_hints(options, include_extras=True).items():
        is_required = name in options.__required_keys__
        if get_origin(member) in (Required, NotRequired):
            is_required, member = get_origin(member) is Required, get_args(member)[0]
        default = Parameter.empty if is_required else LEFT_OUT
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=member)
        )
    return parameters


#: The default of what may be left out. JSON cannot hold it, so it is not in the schema.
LEFT_OUT = object()


def _for_pydantic(hint: Any, copies: dict[Any, Any]) -> Any:
    if typing.is_typeddict(hint) and sys.version_info < (3, 12):
        return copies.get(hint) or _copy_of_typed_dict(hint, copies)
    origin, members = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return Annotated[_for_pydantic(members[0], copies), *map(_as_metadata, members[1:])]
    changed = tuple(_for_pydantic(member, copies) for member in members)
    if changed == members:
        return hint
    generic: Any = Union if origin is UnionType else origin
    return generic[changed if len(changed) > 1 else changed[0]]


def _as_metadata(note: Any) -> Any:
    """A bare text in `Annotated` is a description."""
    text = note.documentation if isinstance(note, typing_extensions.Doc) else note
    return Field(description=text) if isinstance(text, str) else note


def _copy_of_typed_dict(original: Any, copies: dict[Any, Any]) -> Any:
    """Pydantic refuses the `TypedDict` of Python 3.11, and takes that of `typing_extensions`."""
    members = typing.get_type_hints(original, include_extras=True)
    make: Any = typing_extensions.TypedDict
    copy = copies[original] = make(original.__name__, members)
    for name in ("__doc__", "__module__", "__required_keys__", "__optional_keys__"):
        setattr(copy, name, getattr(original, name))
    copy.__annotations__ = {name: _for_pydantic(each, copies) for name, each in members.items()}
    return copy
