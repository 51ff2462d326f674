"""Putting tool calls together from the fragments that servers send."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from telo_jupyter.modules.hosted.tolerant import as_map, as_text
from telo_jupyter.modules.hosted.tools.calls import (
    USUAL_ID,
    ToolNames,
    arguments_text,
    parse_arguments,
    tool_call,
)
from telo_jupyter.plugin import Json

#: Members of a call that hold state which the server wants back.
_STATE_FIELDS = ("extra_content", "provider_specific_fields")


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    state: Json = field(default_factory=dict)

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def is_whole(self) -> bool:
        is_closed = bool(self.pieces) and self.pieces[-1].rstrip()[-1:] in ("}", "")
        return is_closed and parse_arguments(self.text) is not None

    def precedes(self, call_id: str, name: str, piece: str) -> bool:
        """Whether a fragment in this call's place starts another call."""
        if not name or not self.name:
            return False
        opens = piece.lstrip().startswith("{")
        if call_id and self.id and call_id != self.id:
            return name != self.name or opens or not piece or self.is_whole
        if call_id and call_id == self.id and name == self.name:
            return opens and self.is_whole and self.text not in (piece, "{}")
        return name != self.name or (opens and self.is_whole)

    def extend(self, piece: str) -> None:
        # Some servers open with "{}", and some close by restating all of the arguments.
        if piece.startswith("{") and self.is_whole and self.text in ("{}", piece):
            self.pieces.clear()
        if piece:
            self.pieces.append(piece)


class ToolCalls:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._by_index: dict[int | str, _Call] = {}
        self._by_id: dict[str, _Call] = {}
        self._latest: _Call | None = None

    def add(self, fragment: Json, is_whole: bool) -> int:
        """Take in a fragment, or a whole call. Returns the characters that it brought."""
        function = as_map(fragment.get("function"))
        call_id, name = as_text(fragment.get("id")), as_text(function.get("name"))
        piece = arguments_text(function.get("arguments"))
        index = fragment.get("index")
        if isinstance(index, int | str):
            call = self._by_index.get(index)
        else:
            call = self._by_id.get(call_id, self._latest)
        size = len(piece)
        if call is None or is_whole or call.precedes(call_id, name, piece):
            self._calls.append(call := _Call())
            size += 1 + len(name)
        if isinstance(index, int | str):
            self._by_index[index] = call
        if call_id and not call.id:
            call.id = call_id
            self._by_id[call_id] = call
        call.name = call.name or name
        call.extend(piece)
        call.state |= {key: fragment[key] for key in _STATE_FIELDS if fragment.get(key)}
        self._latest = call
        return size

    def finish(self, names: ToolNames, was_cut: bool) -> Iterator[Json]:
        taken = {""}
        for call in self._calls:
            text = call.text
            if not call.name and (was_cut or not text.strip()):
                continue
            is_cut = was_cut and (text.strip() in ("", "null") or call is self._latest)
            result = tool_call("" if call.id in taken else call.id, call.name, text, names, is_cut)
            taken.add(call.id)
            # An unusual id may carry state too. The tag lets it go back to this server unchanged.
            if call.state or not USUAL_ID.fullmatch(result["id"]):
                result["providerData"] = {"fields": call.state}
            yield result
