"""Calling a chat model over HTTP, in whichever protocol."""

from __future__ import annotations

import asyncio
import warnings
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from telo_jupyter.errors import REQUEST_WAS_SENT
from telo_jupyter.modules.ai.parts import reply_of
from telo_jupyter.modules.ai.reading.normalising import keep_after_a_stop, normalised
from telo_jupyter.modules.hosted.grammar import calls_or_typed_answer
from telo_jupyter.modules.hosted.rates import has_ordinary_rates
from telo_jupyter.modules.hosted.request import Request, answer_digest
from telo_jupyter.modules.hosted.response.reader import Reader
from telo_jupyter.modules.hosted.response.reading import read_parts
from telo_jupyter.modules.hosted.schemas import unwrapped
from telo_jupyter.modules.hosted.service import Service
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.failures import ERR_PROVIDER, Failure
from telo_jupyter.modules.hosted.truncation import check_prompt_was_read
from telo_jupyter.plugin import Context, Json
from telo_jupyter.plugin.calls import current_call
from telo_jupyter.plugin.calls.usage import Usage


class Client(Service):
    """Takes `{messages, options?, tools?, schema?}`, and fails with `InvokeError`."""

    def __init__(self, request_type: type[Request], endpoint: Endpoint, context: Context) -> None:
        super().__init__(endpoint, context)
        self._request_type = request_type
        self._learned: Json = {}

    async def invoke(self, request: Json) -> Json:
        return await collect(self._answer(request, stream=False))

    def stream(self, request: Json) -> AsyncGenerator[Json, None]:
        return self._answer(request, stream=True)

    async def _answer(self, inputs: Json, stream: bool) -> AsyncGenerator[Json, None]:
        send = partial(self._attempt, stream=stream)
        has_both = inputs.get("tools") and inputs.get("schema") is not None
        takes_turns = has_both and not self._request(inputs, stream).is_for_vendor
        try:
            answer = calls_or_typed_answer(send, inputs) if takes_turns else send(inputs)
            async with aclosing(answer) as parts:
                async for part in parts:
                    yield part
            return
        except Failure as failure:
            error = failure.to_error(self.endpoint, self._context)
        # Raised outside the handler, so that it does not chain to a failure that holds a key.
        raise error

    def _request(self, inputs: Json, stream: bool) -> Request:
        label = self._context.label
        return self._request_type(inputs, self.endpoint, label, stream, self._learned)

    async def _attempt(self, inputs: Json, stream: bool) -> AsyncGenerator[Json, None]:
        request = self._request(inputs, stream)
        tagger = _StateTagger(request)
        while True:
            sent = request.body()
            encoded = request.encode(sent)
            notices = request.offer.notices(self._context.redact)
            connection = self._connection or await self._open()
            body = connection.post(request.path, encoded)
            reader = request.reader()
            parts = read_parts(body, reader, self.endpoint.timeout)
            # Already here, since unwrapping and the tag of state depend on what is left as text.
            parts = normalised(parts, {"tools": request.tools, "options": request.options()})
            try:
                async with aclosing(_unwrapping(parts) if request.is_wrapped else parts) as parts:
                    async for part in parts:
                        if part["type"] == "finish":
                            _check_usage(request, reader, part.get("usage"))
                            part.update({"notices": notices} if notices else {})
                        yield tagger.tagged(part)
            except asyncio.CancelledError as stop:
                stop.add_note(REQUEST_WAS_SENT)
                raise
            except Failure as failure:
                if request.adapt_tools(failure, sent):
                    continue
                is_refusal = failure.code == ERR_PROVIDER and failure.status in (400, 422)
                if not is_refusal or not request.adapt(failure, sent) or request.body() == sent:
                    raise
            else:
                if not request.is_paused():
                    break
        for name in request.newly_left_out():
            notice = f"{self._context.label}: the model refuses '{name}', so it is left out."
            warnings.warn(notice, RuntimeWarning, stacklevel=1)
        request.succeeded()
        request.offer.succeeded()


async def collect(parts: AsyncGenerator[Json, None]) -> Json:
    return reply_of([part async for part in parts])


def _check_usage(request: Request, reader: Reader, usage: Json | None) -> None:
    call = current_call.get()
    if call and call.pricing and not has_ordinary_rates(request.options(), reader.served):
        call.pricing = replace(call.pricing, has_ordinary_rates=False)
    if usage and not request.is_for_vendor:
        try:
            check_prompt_was_read(request, usage, reader.served.get("system_fingerprint"))
        except Failure:
            if call:
                call.unreported.append(Usage.from_dict(usage))
            raise


async def _unwrapping(parts: AsyncGenerator[Json, None]) -> AsyncGenerator[Json, None]:
    """A wrapped answer can be taken out of its object only when it is whole."""
    held: list[str] = []
    try:
        async with aclosing(parts):
            async for part in parts:
                if part["type"] == "text-delta":
                    held.append(part["delta"])
                    continue
                if held and part["type"] != "reasoning-delta":
                    yield {"type": "text-delta", "delta": unwrapped("".join(held))}
                    held.clear()
                for choice in part.get("otherChoices", ()):
                    choice["text"] = unwrapped(choice["text"])
                yield part
    except asyncio.CancelledError:
        keep_after_a_stop([{"type": "text-delta", "delta": delta} for delta in held])
        raise
    except Failure:
        if held:
            yield {"type": "text-delta", "delta": "".join(held)}
        raise


class _StateTagger:
    """Tags opaque state with who made it and for which answer, as `Request.state_of` reads it."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._text: list[str] = []
        self._calls = 0

    def tagged(self, part: Json) -> Json:
        if part["type"] == "text-delta":
            self._text.append(part["delta"])
        elif part["type"] == "tool-call":
            self._calls += 1
            part["toolCall"].get("providerData", {}).update(self._request.tag())
        elif "providerData" in part:
            answer = answer_digest("".join(self._text), self._calls)
            part["providerData"].update(self._request.tag(), answer=answer)
        return part
