"""The tools of one request. One that the server refuses is offered more plainly, then left out."""

import re
from collections.abc import Callable
from textwrap import shorten

from telo_jupyter.modules.hosted.tolerant import as_map
from telo_jupyter.modules.hosted.tools import schemas
from telo_jupyter.modules.hosted.tools.calls import ToolNames, short_id
from telo_jupyter.modules.hosted.transport.failures import ERR_PROVIDER, Failure
from telo_jupyter.plugin import Json

_FORMS = (schemas.usual, schemas.plain, schemas.typed)
_PLAIN = _FORMS.index(schemas.plain)
_ABOUT_A_DEFINITION = re.compile(
    r"schema|grammar|regex|parameters|declarations|\.description|\.name\b", re.I
)
_ABOUT_THE_ANSWER = re.compile(r"response.(format|schema)|text\.format|output_config", re.I)
#: Gemini counts the functions inside its one entry of `tools`.
_POSITION = re.compile(
    r"(?:function_?declarations|\btools(?!\[\d+\]\.function_?d))[.\[](\d+)", re.I
)


class ToolOffer:
    def __init__(self, tools: list[Json], names: ToolNames, learned: Json) -> None:
        self._tools = {tool["name"]: tool for tool in tools}
        self._names = names
        #: By a tool's definition: the place of its form in `_FORMS`, and the last refusal.
        self._learned: dict[str, tuple[int, str]] = learned.setdefault("tools", {})
        self._keys = {name: short_id(repr(tool)) for name, tool in self._tools.items()}
        self._forms = {name: self._learned.get(key, (0, "")) for name, key in self._keys.items()}

    def tools(self) -> list[Json]:
        return [
            self._tools[name] | {"parameters": self._schema(name, form)}
            for name, (form, _) in self._forms.items()
            if form < len(_FORMS)
        ]

    def notices(self, redact: Callable[[str], str]) -> list[str]:
        return [
            f"The tool '{name}' was left out, as the model's server refused it: "
            + shorten(redact(refusal), 300, placeholder=" …")
            for name, (form, refusal) in self._forms.items()
            if form == len(_FORMS)
        ]

    def adapt(self, refusal: Failure, sent: Json) -> bool:
        """Whether the refusal was of a tool, and the offer has changed."""
        quote = refusal.quote
        # Some releases of llama.cpp report a grammar that they cannot build as their own fault.
        if refusal.code != ERR_PROVIDER or refusal.status not in (400, 422, 500):
            return False
        if not _ABOUT_A_DEFINITION.search(quote) or _ABOUT_THE_ANSWER.search(quote):
            return False
        before, named = self.tools(), self._named_in(quote, sent)
        for name, (form, _) in self._forms.items():
            if name in named:
                refused = self._schema(name, form)
                others = (n for n in range(form, len(_FORMS)) if self._schema(name, n) != refused)
                self._forms[name] = (next(others, len(_FORMS)), quote)
            elif not named and form < _PLAIN:
                self._forms[name] = (_PLAIN, quote)
        return self.tools() != before

    def succeeded(self) -> None:
        self._learned.update({self._keys[n]: each for n, each in self._forms.items() if each[0]})

    def _schema(self, name: str, form: int) -> Json:
        schema = self._tools[name].get("parameters") or {"properties": {}}
        try:
            return _FORMS[form](schema)
        except (AttributeError, TypeError, ValueError, RecursionError):
            # A model that is called directly may be given what is no schema. The server judges it.
            return schema

    def _named_in(self, quote: str, sent: Json) -> set[str]:
        listed = [as_map(as_map(t).get("function", t)).get("name") for t in sent.get("tools", ())]
        positions = {int(position) for position in _POSITION.findall(quote)}
        words = re.findall(r"(?:function|tool)(?: name)?:? \\?['\"`]?([\w-]+)", quote, re.I)
        return {
            self._names.from_server(name)
            for position, name in enumerate(listed)
            if name and (position in positions or name in words)
        }
