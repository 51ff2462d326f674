"""One turn of a model: its parts, gathered into a `Step` as they arrive."""

import asyncio
import time

from telo_jupyter.modules.ai.chat.call import ChatCall
from telo_jupyter.modules.ai.parts import DELTA_MEMBERS
from telo_jupyter.modules.ai.reading.thinking import split_unopened
from telo_jupyter.modules.ai.result import Result, Step, ToolRun
from telo_jupyter.modules.ai.sources.citations import without_citations
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls.usage import Usage

# Appending copies the whole text, so past this length the deltas are added a batch at a time.
_LONG_TEXT = 50_000
_BATCH_SECONDS = 0.05


class Turn:
    def __init__(self, result: Result) -> None:
        self.result = result
        self.step = Step(keeps_system=result.keeps_system)
        #: The `finish` part.
        self.ending: Json = {}
        self._calls: list[Json] = []
        self._pending: dict[str, list[str]] = {member: [] for member in DELTA_MEMBERS.values()}
        self._timer: asyncio.TimerHandle | None = None
        self._started = time.monotonic()
        result.text = result.reasoning = ""
        result.logprobs, result.probabilities, result.other_choices = [], [], []
        result.iterations.append(self.step)

    def take(self, part: Json) -> None:
        if member := DELTA_MEMBERS.get(part["type"]):
            self._pending[member].append(part["delta"])
            if len(getattr(self.step, member)) < _LONG_TEXT:
                self._flush()
            elif self._timer is None:
                self._timer = asyncio.get_running_loop().call_later(_BATCH_SECONDS, self._flush)
        elif part["type"] == "tool-call":
            self._take_call(part["toolCall"])
        elif part["type"] == "finish":
            self.ending = part
            self.result.notices += [
                n for n in part.get("notices", ()) if n not in self.result.notices
            ]
            self.step.usage = Usage.from_dict(part.get("usage"))
            self.step.finish_reason = part["finishReason"]
            self.result.usage += self.step.usage
            self._take_extras(part)

    def end(self, call: ChatCall) -> None:
        """Whether it finished or not. What the model said joins the conversation."""
        for part in call.held_back:
            self.take(part)
        self._flush()
        # In a stream, a lone closing tag shows too late that the text before it was reasoning.
        if call.is_lenient and not self.step.reasoning and (late := split_unopened(self.step.text)):
            self.step.reasoning, self.step.text = self.result.reasoning, self.result.text = late
        self.result.charges.update(call.totals.charges)
        if (call.totals.calls or self.ending) and self.step.usage.total_tokens is None:
            self.result.has_uncounted_turns = True
        message: Json = {"role": "assistant", "content": self.step.text}
        if self.result.sources and not self.result.typed:
            message["content"] = without_citations(self.step.text, len(self.result.sources))
        if self.ending and self._calls:
            message["toolCalls"] = self._calls
        if "providerData" in self.ending:
            message["providerData"] = self.ending["providerData"]
        if self.ending or self.step.text:
            self.result.messages.append(message)
        self.step.messages = list(self.result.messages)

    def _take_extras(self, ending: Json) -> None:
        result = self.result
        self.step.answered_by = ending.get("answeredBy")
        result.model = self.step.answered_by or result.model
        result.logprobs = ending.get("logprobs", [])
        result.probabilities = ending.get("probabilities", [])
        result.other_choices = ending.get("otherChoices", [])
        result.citations += [c for c in ending.get("citations", ()) if c not in result.citations]
        result.images += ending.get("images", ())

    def _take_call(self, call: Json) -> None:
        number = f"call_{len(self.result.iterations) - 1}_{len(self._calls)}"
        taken = any(call.get("id") == other["id"] for other in self._calls)
        run = ToolRun(
            number if taken or not call.get("id") else call["id"],
            call["name"],
            None if "invalidArguments" in call else call.get("arguments", {}),
            call.get("invalidArguments"),
        )
        opaque = {"providerData": call["providerData"]} if "providerData" in call else {}
        self._calls.append(run.to_call() | opaque)
        self.step.calls.append(run)

    def _flush(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        for member, deltas in self._pending.items():
            if deltas:
                text = getattr(self.step, member) + "".join(deltas)
                setattr(self.step, member, text)
                setattr(self.result, member, text)
                deltas.clear()
        self.step.model_seconds = time.monotonic() - self._started
