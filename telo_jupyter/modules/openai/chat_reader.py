"""The events of a chat completion, buffered or streamed, as Telo's stream parts."""

import re
from collections.abc import Iterator
from typing import Any

from telo_jupyter.modules.ai.parts import reply_of
from telo_jupyter.modules.hosted.response.reader import Reader, finish_part, usage_of
from telo_jupyter.modules.hosted.tolerant import as_count, as_map, as_maps, as_text, fix_surrogates
from telo_jupyter.modules.hosted.tools.calls import ToolNames
from telo_jupyter.modules.hosted.transport.events import DONE, WHOLE, Event
from telo_jupyter.modules.hosted.transport.failures import ERR_PROVIDER, Failure
from telo_jupyter.modules.openai.chat_calls import ToolCalls
from telo_jupyter.plugin import Json

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
_FAILED = re.compile("error|malformed|fail|abort|cancel|time.?out|insufficient")
_REASONS = {
    "length": re.compile("length|max.*tokens|context.window"),
    "content-filter": re.compile("filter|safety|refusal|recitation|prohibited|block|sensitive"),
    "stop": re.compile("stop|end.turn|eos|tool.(call|use)|function.call"),
}
_CUT = ("length", "content-filter")


class ChatReader(Reader):
    def __init__(self, names: ToolNames, has_tools: bool = False) -> None:
        super().__init__(names)
        self._has_tools = has_tools
        self._calls = ToolCalls()
        self._reason: str | None = None
        self._has_refused = False
        self._has_streamed = False
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._state: Json = {}
        #: By index, the reader of each further choice, and the parts that it gave.
        self._others: dict[int, tuple[ChatReader, list[Json]]] = {}

    def read(self, event: Event) -> Iterator[Json]:
        name, data = event
        if name == "error":
            raise Failure.reported(data)
        for document in as_maps(data):
            yield from self._document(document, is_whole=name == WHOLE)
        if name in (DONE, WHOLE):
            if not self.size and not self._reason:
                fix = "Check the model, the length of the prompt, and the server's log."
                empty = Failure(ERR_PROVIDER, "{server} sent an empty answer", fix=fix)
                is_foreign = name == WHOLE and "choices" not in as_map(data)
                raise Failure.unreadable(data) if is_foreign else empty
            self.is_complete = self.is_done = True

    def finish(self) -> Iterator[Json]:
        reason = "content-filter" if self._has_refused else self._reason or "other"
        calls = list(self._calls.finish(self.names, was_cut=reason in _CUT))
        for call in calls:
            yield {"type": "tool-call", "toolCall": call}
        if calls and reason not in _CUT:
            reason = "tool-calls"
        state = dict(self._state)
        if self._details:
            state["reasoning_details"] = self._details
        for name, pieces in self._reasoning.items():
            # Servers need it back after a tool's result, and DeepSeek whenever it has tools.
            if calls or (self._has_tools and name == "reasoning_content"):
                state[name] = fix_surrogates("".join(pieces))
        extras = self.extras.members()
        if others := [self._other_choice(index) for index in sorted(self._others)]:
            extras["otherChoices"] = others
        opaque = {"fields": state} if state else None
        yield finish_part(reason, _usage(self.counts), opaque) | extras

    def _document(self, document: Json, is_whole: bool) -> Iterator[Json]:
        self.update_counts(document.get("usage"))
        choices = as_maps(document.get("choices"))
        for position, choice in enumerate(choices):
            # With `n` above 1, the chunks of the other choices come in between.
            given: Any = choice.get("index")
            index = int(given) if as_text(given).isdecimal() else as_count(given)
            if index := position if is_whole else index:
                self._read_other(index, choice)
            else:
                yield from self._choice(choice, document)
        if document.get("error") or (not choices and _is_bare_error(document)):
            raise Failure.reported(document)
        self.extras.add_citations(document.get("search_results") or document.get("citations"))

    def _read_other(self, index: int, choice: Json) -> None:
        reader, parts = self._others.setdefault(index, (ChatReader(self.names), []))
        size = reader.size
        try:
            parts.extend(reader._choice(choice, {}))
        except Failure:
            reader._reason = "error"  # The first choice is an answer all the same.
        self.size += reader.size - size

    def _other_choice(self, index: int) -> Json:
        reader, parts = self._others[index]
        reply = reply_of([*parts, *reader.finish()])
        reply.pop("providerData", None)
        return reply

    def _choice(self, choice: Json, document: Json) -> Iterator[Json]:
        if delta := as_map(choice.get("delta")):
            self._has_streamed = True
            yield from self._message(delta, is_whole=False)
        elif not self._has_streamed:
            # After deltas, a whole message only repeats them.
            yield from self._message(as_map(choice.get("message")), is_whole=True)
        if logprobs := as_map(choice.get("logprobs")):
            self.extras.add_logprobs(logprobs.get("content"))
        if document.get("error"):
            raise Failure.reported(document)
        if choice.get("error"):
            raise Failure.reported(choice["error"])
        if reason := choice.get("finish_reason"):
            self._finished(as_text(reason), as_text(choice.get("native_finish_reason")))

    def _message(self, message: Json, is_whole: bool) -> Iterator[Json]:
        content = message.get("content")
        if len(message) > 1 or content is None:
            yield from self._thinking(message)
        self.extras.add_citations(message.get("annotations"))
        for part in as_maps(message.get("images")) + as_maps(content):
            if image := part.get("image_url"):
                self.extras.add_image(as_text(image) or as_text(as_map(image).get("url")))
                self.size += 1
        if isinstance(content, str):
            yield from self.delta("text-delta", content)
        else:
            for kind, text in _content_parts(content):
                yield from self.delta(kind, text)
        if refusal := as_text(message.get("refusal")):
            self._has_refused = True
            yield from self.delta("text-delta", refusal)
        if fragments := message.get("tool_calls"):
            for fragment in as_maps(fragments):
                self.size += self._calls.add(fragment, is_whole)
        elif function := message.get("function_call"):
            self.size += self._calls.add({"function": function}, is_whole)

    def _thinking(self, message: Json) -> Iterator[Json]:
        thought = ""
        for name in _REASONING_FIELDS:
            if piece := as_text(message.get(name)):
                self._reasoning.setdefault(name, []).append(piece)
                thought = thought or piece
        details = as_maps(message.get("reasoning_details"))
        for detail in details:
            self._add_detail(detail)
        if state := message.get("extra_content"):
            self._state["extra_content"] = state
        written = "".join(as_text(d.get("text")) or as_text(d.get("summary")) for d in details)
        return self.delta("reasoning-delta", thought or written)

    def _add_detail(self, detail: Json) -> None:
        """A block of reasoning is streamed in pieces, and its signature is for the whole."""
        last = self._details[-1] if self._details else {}
        is_same = bool(last) and all(last.get(k) == detail.get(k) for k in ("type", "index"))
        if not is_same or "data" in detail or last.get("signature"):
            self._details.append(dict(detail))
            return
        for name, value in detail.items():
            if name in ("text", "summary"):
                last[name] = as_text(last.get(name)) + as_text(value)
            elif value:
                last[name] = value

    def _finished(self, reason: str, native: str) -> None:
        reasons = f"{reason} {native}".lower()
        if reason.lower() in ("", "null", "none"):
            return
        if _FAILED.search(reasons):
            quote = f"Finish reason: {reason}" + (f" ({native})" if native else "")
            raise Failure(ERR_PROVIDER, "{server} failed to finish its answer", quote)
        self.is_complete = True
        if self._reason not in _CUT:
            known = (ours for ours, theirs in _REASONS.items() if theirs.search(reasons))
            self._reason = next(known, "other")


def _is_bare_error(document: Json) -> bool:
    if "error" in (document.get("object"), document.get("type")):
        return True
    names = document.keys()
    has_complaint = "detail" in names or ("code" in names and bool(names & {"message", "msg"}))
    return has_complaint and not names & {"choices", "usage"}


def _content_parts(content: Any) -> Iterator[tuple[str, str]]:
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, str):
            yield "text-delta", part
        elif (kind := as_map(part).get("type")) in ("thinking", "reasoning"):
            inner = part.get(kind) or part.get("summary") or part.get("text")
            texts = (as_text(piece.get("text")) for piece in as_maps(inner))
            yield "reasoning-delta", as_text(inner) or "".join(texts)
        else:
            yield "text-delta", as_text(as_map(part).get("text"))


def _usage(usage: Json) -> Json | None:
    prompt = as_count(usage.get("prompt_tokens", usage.get("input_tokens")))
    completion = as_count(usage.get("completion_tokens", usage.get("output_tokens")))
    total = as_count(usage.get("total_tokens"))
    if prompt is None and completion is not None and total is not None:
        prompt = as_count(total - completion)
    if completion is None and prompt is not None and total is not None:
        completion = as_count(total - prompt)
    if prompt is None or completion is None:
        return None
    reasoning = as_count(as_map(usage.get("completion_tokens_details")).get("reasoning_tokens"))
    details = as_map(usage.get("prompt_tokens_details"))
    return usage_of(
        prompt,
        completion,
        total,
        cached=details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens"),
        cache_writes=details.get("cache_write_tokens"),
        reasoning=reasoning,
    )
