"""What a callable's docstrings say of it, and of each parameter."""

import inspect
import re
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

#: The sections that are told in another place, in Google's, NumPy's and Sphinx's styles.
_TOLD = re.compile(
    r"(Args|Arguments|Param(eter)?s|Other Param(eter)?s|Attributes|Returns?|Yields?)(:\s*\n|\n-{3})"
    r"|[:@](param|parameter|arg|argument|attribute|key|keyword|r?type|returns?|yields?)\b"
)
_NUMPY_HEADING = re.compile(r"^(?=\S.*\n-{3,}\s*$)", re.MULTILINE)
_UNINDENTED_LINE = re.compile(r"^(?=\S)", re.MULTILINE)


def documentation(function: Any) -> tuple[str, dict[str, str]]:
    """The description, and each parameter's. A class or an object adds its method's docstring."""
    texts = [inspect.getdoc(function)]
    notes: dict[str, str] = {}
    if inspect.isclass(function):
        texts.append(_own_docstring(function.__init__))
        if issubclass(function, BaseModel):
            texts = [inspect.cleandoc(function.__doc__ or "")]
        notes = _attribute_notes(function)
    elif not inspect.isroutine(function):
        texts.append(_own_docstring(type(function).__call__))
    descriptions = []
    for text in filter(None, dict.fromkeys(texts)):
        description, more = _read(text)
        descriptions.append(description)
        notes |= more
    return "\n".join(filter(None, descriptions)), notes


def _own_docstring(method: Any) -> str:
    return inspect.cleandoc(method.__doc__ or "") if inspect.isfunction(method) else ""


def _attribute_notes(cls: type) -> dict[str, str]:
    import docstring_parser

    notes = {}
    with suppress(Exception):  # It reads the source, which a class may not have.
        parsed = docstring_parser.parse_from_object(cls)
        notes = {each.arg_name: each.description for each in parsed.params if each.description}
    for name, field in getattr(cls, "__pydantic_fields__", {}).items():
        if field.description:
            notes[field.alias or name] = field.description
    return notes


def _read(text: str) -> tuple[str, dict[str, str]]:
    import docstring_parser

    try:
        parsed = docstring_parser.parse(f"\n{text}")
    except (docstring_parser.ParseError, IndexError, ValueError):
        return text, {}
    parts = [(parsed.description or "").strip()]
    if parsed.returns and parsed.returns.description:
        parts.append(f"Returns: {parsed.returns.description}")
    notes = {
        name.lstrip("\\*"): each.description
        for each in parsed.params
        for name in re.split(r",\s*", each.arg_name)
        if each.description
    }
    # The parser drops sections that it does not know, so the rest is taken as it was written.
    told = " ".join(" ".join([*parts, *notes.values()]).split())
    start = _NUMPY_HEADING if _NUMPY_HEADING.search(text) else _UNINDENTED_LINE
    rest = [s for s in start.split(text) if not _TOLD.match(s) and " ".join(s.split()) not in told]
    return "\n".join(filter(None, [*parts, "".join(rest).strip()])), notes
