"""`Ai.Model`: the contract, and the checked face that referrers see of any provider."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from typing import Protocol

from telo_jupyter.calls.cost import Tariff
from telo_jupyter.calls.recording.keys import described, key_of
from telo_jupyter.errors import REQUEST_WAS_SENT, TeloError
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.chat.conversation import Conversation
from telo_jupyter.modules.ai.chat.parts import reply_of
from telo_jupyter.modules.ai.chat.provider import provider_parts
from telo_jupyter.modules.ai.chat.question import Question
from telo_jupyter.modules.ai.chat.resource import ChatResource, Keyer
from telo_jupyter.modules.ai.result import Result, Usage
from telo_jupyter.modules.ai.session import Session
from telo_jupyter.plugin import Controller, Json, Kind
from telo_jupyter.plugin.secrets import mask_values, maskable


class Priced(Protocol):
    async def tariff(self) -> Json: ...


class Model(ChatResource):
    async def invoke(self, inputs: Json) -> Json:
        shapes.check_inputs(shapes.Request, inputs, self.label)
        async with aclosing(self.exchange(inputs, await self.new_result(), False)) as parts:
            return reply_of([part async for part in parts])

    async def stream(self, inputs: Json) -> AsyncGenerator[Json, None]:
        shapes.check_inputs(shapes.Request, inputs, self.label)
        async with aclosing(self.exchange(inputs, await self.new_result(), True)) as parts:
            async for part in parts:
                yield part

    async def exchange(
        self, request: Json, result: Result, streaming: bool
    ) -> AsyncGenerator[Json, None]:
        """One request and its answer, made for `result`. Every call to a provider comes here."""
        session = self.instance.shared(Session)
        tariff: Tariff | None = None

        async def ask() -> AsyncGenerator[Json, None]:
            nonlocal tariff
            tariff, result.replayed = await self._tariff(result), False
            return provider_parts(self.instance, request, streaming)

        def on_replay() -> None:
            result.replayed = result.replayed or len(result.iterations) <= 1

        if session.recorder is None:
            source = await ask()
        else:
            asked = described(await self.instance.settings(), request)
            source = session.recorder.through(
                asked, self._masked, self.label, ask, on_replay, streaming
            )
        last: Json | None = None
        broke_off = False
        try:
            async with aclosing(source) as parts:
                async for last in parts:
                    yield last
        except TeloError as error:
            broke_off = error.code in ("ERR_STREAM_CUT", "ERR_TIMEOUT")
            raise
        except asyncio.CancelledError as stop:
            broke_off = REQUEST_WAS_SENT in getattr(stop, "__notes__", ())
            raise
        finally:
            # An answer that was cut off is paid for too, though nobody says how much.
            if last is not None or broke_off:
                usage = Usage.from_dict((last or {}).get("usage"))
                session.ledger[self.name, result.model].enter(usage, tariff)
                result.has_uncounted_turns |= usage.total_tokens is None
                if tariff is not None:
                    result.bill[tariff, usage] += 1

    async def keyer(self) -> Keyer:
        return await self.keyer_for(
            partial(Question.of, label=self.label, shape=shapes.ModelInputs)
        )

    async def keyer_for(self, question_of: Callable[[Json], Question]) -> Keyer:
        settings = await self.instance.settings()

        def keyer(inputs: Json) -> tuple[str, Question]:
            question = question_of(inputs)
            return key_of(described(settings, question.request(question.messages))), question

        return keyer

    def _masked(self, asked: Json) -> Json:
        return dict(mask_values(asked, maskable(self.instance.protected())))

    async def _tariff(self, result: Result) -> Tariff:
        own = (
            await self.instance.call(Priced.tariff)
            if await self.instance.has(Priced.tariff)
            else {}
        )
        shapes.check_output(shapes.Tariff, own, self.label, "its tariff")
        return Tariff(**{"model": result.model, **own})

    async def snapshot(self) -> Json:
        if await self.instance.has(Controller.snapshot):
            snapshot = await super().snapshot()
            return {key: value for key, value in snapshot.items() if key != "apiKey"}
        return {
            key: value for key, value in (await self.instance.settings()).items() if key != "kind"
        }

    async def new_result(self) -> Result:
        name = (await self.instance.settings()).get("model")
        is_recording = self.instance.shared(Session).recorder is not None
        return Result(self.name, name if isinstance(name, str) else self.name, stable=is_recording)

    async def answer(
        self, inputs: Json, result: Result, streaming: bool
    ) -> AsyncGenerator[Json, None]:
        question = Question.of(inputs, self.label, shape=shapes.ModelInputs)
        async with aclosing(
            Conversation(self, question, result, bare=True).parts(streaming)
        ) as parts:
            async for part in parts:
                yield part

    async def preview(self, inputs: Json) -> Json:
        return await self.preview_of(Question.of(inputs, self.label, shape=shapes.ModelInputs))

    async def preview_of(self, question: Question) -> Json:
        own = (await self.instance.settings()).get("options")
        request = question.request(question.messages)
        options = {**(own if isinstance(own, dict) else {}), **request["options"]}
        return {"model": (await self.new_result()).model, **request, "options": options}


MODEL = Kind(
    "Model",
    "A language model. Providers extend it.",
    capability="Telo.Provider",
    resource=Model,
    example="Local.Model",
    former_capability="Telo.Invocable",
)
