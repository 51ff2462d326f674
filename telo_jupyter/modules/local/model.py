"""The controller of `Local.Model`."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import NoReturn

from pydantic.alias_generators import to_snake

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.chat.model import Model
from telo_jupyter.modules.ai.content.pdf import with_files_as_text
from telo_jupyter.modules.ai.sources.passages import without_how_to_cite
from telo_jupyter.modules.hosted.grammar import may_call
from telo_jupyter.modules.hosted.options import check_spelling
from telo_jupyter.modules.hosted.request import media_in
from telo_jupyter.modules.local.answering import answer
from telo_jupyter.modules.local.config import LocalModelConfig
from telo_jupyter.modules.local.labels import rule_for_choices
from telo_jupyter.modules.local.named import DEFAULT_MODEL, MODEL_NAMES, named_model
from telo_jupyter.modules.local.scoring import can_score
from telo_jupyter.modules.local.serving.launcher import Launcher
from telo_jupyter.modules.local.serving.server import EndedWhileWaiting
from telo_jupyter.modules.local.sources import file_version
from telo_jupyter.plugin import Context, Json
from telo_jupyter.plugin.calls import Limits

#: Other models keep the sampling that their file or llama.cpp sets, and have room to reason.
_OTHER_OPTIONS = {"max_tokens": 4096}


class LocalResource(Model):
    def heeds_confidence(self, settings: Json, request: Json) -> bool:
        """A scored answer has its probabilities anyway."""
        return not _is_scored(settings, request)

    def schema_as_read(self, settings: Json, request: Json) -> str:
        if _is_scored(settings, request):
            return rule_for_choices(request["schema"])
        return super().schema_as_read(settings, request)


def _is_scored(settings: Json, request: Json) -> bool:
    layers = (settings.get("options") or {}, request.get("options") or {})
    options = {to_snake(name): value for layer in layers for name, value in layer.items()}
    return not may_call(request) and can_score({**request, "options": options})


class LocalModel:
    def __init__(self, config: LocalModelConfig, context: Context) -> None:
        self._config = config
        self._context = context
        self._named = named_model(config.model)
        job = config.model_dump(include={"threads", "context_size"})
        self._launcher = Launcher(config.model, MODEL_NAMES, job, context)
        self._calls: set[asyncio.Task[None]] = set()

    async def tariff(self) -> Json:
        return {"free": True}

    async def call_limits(self) -> Limits:
        return Limits(max_retries=0)

    async def model_version(self) -> str:
        """A file of the same name may be another model, in another folder or on another day."""
        return file_version(self._config.model, self._context.directory)

    def snapshot(self) -> Json:
        return self._config.model_dump(by_alias=True, exclude_none=True)

    async def stream(self, request: Json) -> AsyncGenerator[Json, None]:
        request = await with_files_as_text(request, self._context)
        self._refuse_images(request["messages"])
        # A task of its own holds the slot, so that a reader who pauses holds up no other call.
        parts: asyncio.Queue[Json | None] = asyncio.Queue()
        call = asyncio.create_task(self._answer(request, parts))
        self._calls.add(call)
        call.add_done_callback(lambda _: parts.put_nowait(None))
        try:
            while part := await parts.get():
                yield part
            if call.cancelled():
                message = f"{self._context.label} was closed during the call.\nRun it again."
                raise InvokeError("ERR_STREAM_CUT", message)
            call.result()
        finally:
            self._calls.discard(call)
            call.cancel()
            await asyncio.gather(call, return_exceptions=True)

    async def close(self) -> None:
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        await self._launcher.stop()

    async def _answer(self, request: Json, parts: asyncio.Queue[Json | None]) -> None:
        request = {**request, "options": self._options(request)}
        if self._named and not self._named.can_cite:
            request["messages"] = without_how_to_cite(request["messages"])
        call_token = self._named.call_token if self._named else None
        while True:
            server = await self._launcher.running_server()
            if may_call(request) and not server.knows_tools:
                self._refuse_tools()
            with suppress(EndedWhileWaiting):
                async with aclosing(answer(server, request, call_token)) as stream:
                    async for part in stream:
                        parts.put_nowait(part)
                return

    def _options(self, request: Json) -> Json:
        defaults = self._named.options if self._named else _OTHER_OPTIONS
        layers = (defaults, self._config.options, request.get("options") or {})
        for layer in layers:
            check_spelling(layer, self._context.label)
        return {to_snake(name): value for layer in layers for name, value in layer.items()}

    def _refuse_tools(self) -> NoReturn:
        """llama.cpp would drop them without a word, and the model would make up their results."""
        raise InvokeError(
            "ERR_INVALID_INPUT",
            f"{self._context.label}: {self._config.model} cannot call tools, since its chat "
            f"template has none.\nSet 'model' to one that can, such as {DEFAULT_MODEL}.",
            {"lacks": "tools"},
        )

    def _refuse_images(self, messages: list[Json]) -> None:
        for message in messages:
            if media_in(message.get("content") or ""):
                holder = "a tool's result" if message["role"] == "tool" else "the prompt"
                raise InvokeError(
                    "ERR_INVALID_INPUT",
                    f"{self._context.label}: {holder} holds an image, and this model reads only "
                    "text.\nSend text in its place, or use a model that takes images.",
                    {"lacks": "images"},
                )
