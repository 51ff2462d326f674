"""Tool calls that arrive as an answer's text."""

import re

from telo_jupyter.modules.ai.reading.call_syntax import MARKER, MARKERS, CallSyntax
from telo_jupyter.modules.ai.reading.thinking import without_half_a_tag
from telo_jupyter.plugin import Json

#: An answer that may be nothing but calls, in JSON or Python, and the beginnings of one.
_BARE = re.compile(
    r"""\s*(```\w*\s*)?\[?\s*(\{\s*["']?(name|type|id|function|tool_calls|arguments|parameters)\b"""
    r"|[\w.]+\()"
)
_BEFORE_BARE = re.compile(r"""\s*(?:`{1,3}\w*\s*)?(?:\[\s*)?(?:\{\s*["']?\w*|([\w.]*))""")
_LONGEST_OPENING = 100


class WrittenCalls:
    """Holds text back from where a call may begin. Only the whole answer shows if it was one."""

    def __init__(self, tools: list[Json]) -> None:
        self._tools = tools
        self._shown: list[str] = []
        self._held: list[str] = []
        self._holds_the_rest = False
        self._has_real_calls = False

    def feed(self, part: Json) -> list[Json]:
        if part["type"] == "text-delta":
            self._held.append(part["delta"])
            return [] if self._holds_the_rest or self._may_be_a_call() else self.flush()
        if part["type"] == "reasoning-delta":
            return [part]
        self._has_real_calls |= part["type"] == "tool-call"
        if part["type"] == "finish" and self._held and not self._has_real_calls:
            return self._finish(part)
        return [*self.flush(), part]

    def flush(self) -> list[Json]:
        held, self._held = self._held, []
        self._shown += held
        return [{"type": "text-delta", "delta": delta} for delta in held]

    def _may_be_a_call(self) -> bool:
        text = "".join(self._held)
        if MARKER.search(text) or (not self._shown and _BARE.match(text)):
            self._holds_the_rest = True
            return True
        is_opening = not self._shown and len(text) < _LONGEST_OPENING
        opening = _BEFORE_BARE.fullmatch(text) if is_opening else None
        if opening and any(tool["name"].startswith(opening[1] or "") for tool in self._tools):
            return True
        return without_half_a_tag(text, list(MARKERS)) != text

    def _finish(self, ending: Json) -> list[Json]:
        shown = "".join(self._shown)
        prose, calls = CallSyntax(self._tools).split(shown + "".join(self._held))
        if not calls:
            return [*self.flush(), ending]
        self._held = []
        if ending["finishReason"] in ("stop", "other", "tool-calls"):
            ending = {**ending, "finishReason": "tool-calls"}
        elif "arguments" in calls[-1]:
            # It was cut, and may lack arguments that were still to come.
            calls[-1]["invalidArguments"] = str(calls[-1].pop("arguments"))
        rest = prose[len(shown) :].rstrip()
        text = [{"type": "text-delta", "delta": rest}] if rest else []
        return [*text, *({"type": "tool-call", "toolCall": call} for call in calls), ending]
