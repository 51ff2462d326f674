"""One request, handed from model to model until one's answer is kept."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, field

from telo_jupyter.errors import TeloError
from telo_jupyter.modules.ai.chat.call import ChatCall
from telo_jupyter.modules.ai.chat.confidence import confidences, no_confidence
from telo_jupyter.modules.ai.chat.model import Model
from telo_jupyter.modules.ai.chat.question import copy_of
from telo_jupyter.modules.ai.choices.schemas import choices_among
from telo_jupyter.modules.ai.fallback.failures import CircuitBreaker, fault_in, should_fall_back
from telo_jupyter.modules.ai.parts import error_of, reply_of
from telo_jupyter.modules.ai.reading.normalising import keep_after_a_stop
from telo_jupyter.modules.ai.reading.thinking import split_unopened
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import Parts, current_call
from telo_jupyter.plugin.calls.usage import NO_USAGE, Usage


@dataclass
class Member:
    """One of a fallback's models."""

    model: Model
    is_last: bool
    breaker: CircuitBreaker = field(default_factory=CircuitBreaker)


class Router:
    def __init__(
        self, label: str, request: Json, min_confidence: float | None, streaming: bool
    ) -> None:
        self._request = request
        self._streaming = streaming
        self._outer = current_call.get()
        #: What went wrong with the models that were passed over.
        self._faults: list[str] = []
        self._notices: list[str] = []
        self._spent = NO_USAGE
        #: Whether a part has been passed on, after which no other model may answer.
        self._has_begun = self._is_answered = False
        schema = request.get("schema")
        self._threshold = min_confidence if schema and choices_among(schema) else None
        if min_confidence and not self._threshold:
            self._notices.append(f"{label}: the answer is no choice, so minConfidence is not used.")

    async def parts(self, members: list[Member]) -> Parts:
        for member in members:
            if not member.is_last and (earlier := member.breaker.reason_to_skip()):
                self._note_failure(member, earlier)
                continue
            try:
                async with aclosing(self._ask(member)) as parts:
                    async for part in parts:
                        self._has_begun = True
                        yield part
            except TeloError as error:
                if member.is_last or not should_fall_back(error):
                    raise self._final(error) from None
                member.breaker.failed(error)
                if self._has_begun:
                    error.message += "\nIts answer had begun, so the next model was not asked."
                    raise self._final(error) from None
                self._note_failure(member, error)
            if self._is_answered:
                return

    async def _ask(self, member: Member) -> Parts:
        """Yields nothing if the answer is passed over."""
        call = await self._call(member)
        # An answer with a schema is judged whole, and nobody reads it before that.
        is_live = member.is_last or (self._streaming and self._request.get("schema") is None)
        held: list[Json] = []
        try:
            async with aclosing(member.model.instance.send(call)) as parts:
                async for part in parts:
                    if part["type"] == "error":
                        raise error_of(part)
                    if is_live and part["type"] != "finish":
                        yield part
                    else:
                        held.append(part)
        except asyncio.CancelledError:
            keep_after_a_stop([*held, *call.held_back])
            raise
        if call.source == "service":
            member.breaker.answered()
        *before, finish = held
        if member.is_last or self._has_begun or self._keeps(member, call, reply_of(held)):
            if self._outer:
                self._outer.on_discard.append(call.discard)
            self._is_answered = True
            for part in [*before, self._ending(member, finish)]:
                yield part
        else:
            self._spent += Usage.from_dict(finish.get("usage"))

    async def _call(self, member: Member) -> ChatCall:
        model, request = member.model, dict(self._request)
        settings = await model.settings()
        is_wanted = request.pop("confidence", False) or (self._threshold and not member.is_last)
        if is_wanted and model.heeds_confidence(settings, request):
            request["confidence"] = True
        call = ChatCall(model.instance, settings, copy_of(request), self._streaming)
        call.has_fallback = not member.is_last or bool(self._outer and self._outer.has_fallback)
        call.stands_alone = True
        return call

    def _keeps(self, member: Member, call: ChatCall, reply: Json) -> bool:
        if late := split_unopened(reply["text"]):
            reply["reasoning"], reply["text"] = late
        if fault := fault_in(reply, self._request):
            self._faults.append(f"{member.model.label} {fault}.")
            return False
        # A tool call is no answer yet, and one that was cut has no choice to judge.
        if not self._threshold or reply.get("toolCalls") or reply["finishReason"] == "length":
            return True
        if "probabilities" not in reply:
            raise no_confidence(call)
        found = confidences(reply["probabilities"], reply["text"], self._request["schema"])
        return all(each is not None and each >= self._threshold for each in found.values())

    def _note_failure(self, member: Member, error: TeloError) -> None:
        label = member.model.label
        cause = error.message.partition("\n")[0].removeprefix(f"{label}: ")
        self._faults.append(f"{label} failed with {error.code}: {cause.rstrip('.')}.")

    def _ending(self, member: Member, finish: Json) -> Json:
        ending = {"answeredBy": member.model.name, **finish}
        if "usage" in finish and self._spent.total_tokens:
            ending["usage"] = (self._spent + Usage.from_dict(finish["usage"])).to_dict()
        notices = [f"{fault} The next model was asked." for fault in self._faults] + self._notices
        is_a_choice = finish["finishReason"] != "tool-calls"
        if self._request.get("confidence") and is_a_choice and "probabilities" not in finish:
            # The other models' answers have one, so this is no reason to stop.
            ending["probabilities"] = []
            notices.append(f"{member.model.label} gives no confidence, so its answers have none.")
        if notices:
            ending["notices"] = [*notices, *finish.get("notices", ())]
        return ending

    def _final(self, error: TeloError) -> TeloError:
        error.message += "".join(f"\nBefore that, {fault}" for fault in self._faults)
        # Each model has had its attempts, so the fallback as a whole gets no more.
        error.attempts = error.attempts or 1
        return error
