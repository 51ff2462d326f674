"""A running llama.cpp server, and the client that talks to it."""

from __future__ import annotations

import asyncio
import re
import secrets
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.hosted.client import Client
from telo_jupyter.modules.hosted.request import parts_in
from telo_jupyter.modules.hosted.transport import failures
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.local.serving.reading import Reading
from telo_jupyter.modules.local.serving.slots import SLOTS, Slots, Tokens
from telo_jupyter.modules.local.sources import how_to_replace
from telo_jupyter.modules.local.worker import receive, start_worker
from telo_jupyter.modules.openai.chat_request import ChatRequest
from telo_jupyter.plugin import Context, Json
from telo_jupyter.plugin.system.processes import ChildProcess, inherited

_ENGINE_SETTINGS = ("GGML_*", "OMP_*", "GOMP_*", "*_VISIBLE_DEVICES")
#: By default a thread that waits for another spins so long that, beside any other busy process,
#: answers come twenty times slower.
_ENGINE_DEFAULTS = {"GOMP_SPINCOUNT": "3000"}
#: llama.cpp may drop a kept connection just as the next request is sent on it.
_NO_REUSE = {"Connection": "close"}
_LESS_MEMORY = "lower contextSize or choose a smaller model."
_CONNECTION_LOST = (failures.ERR_NETWORK_UNREACHABLE, failures.ERR_STREAM_CUT)
#: A process closes its sockets a moment before its end is announced.
_EXIT_SECONDS = 2.0
_SLOT_FILE = "slot"
_MOST_TEXTS_KEPT = 10_000
_MARKER = re.compile(r"<[^\s<>]{1,40}>|\[/?[A-Z_]{3,40}\]")
_LOGGED_ERROR = re.compile(r"[\d.]+ E .*?: +(?:error loading model: )?(.+)")


class _Request(ChatRequest):
    #: Small models need wording of their own, which `answering` gives them.
    states_schema = False


class EndedWhileWaiting(Exception):
    """The process ended before a request had a slot, so the request can go to a new one."""


class Server:
    def __init__(
        self,
        worker: ChildProcess,
        endpoint: Endpoint,
        ready: Json,
        folder: TemporaryDirectory[str],
        context: Context,
    ) -> None:
        self._worker = worker
        self._endpoint = endpoint
        self._folder = folder
        self._context = context
        self._client = Client(_Request, endpoint, context)
        self.context_size: int = ready["context_size"]
        self._slots = Slots(self.context_size, self._copy)
        self._tokens: dict[str, Tokens] = {}
        #: Whether the model's chat template can show it tools.
        self.knows_tools: bool = ready["knows_tools"]

    @classmethod
    async def start(cls, path: Path, model: str, job: Json, context: Context) -> Server:
        key = secrets.token_hex(24)
        folder = TemporaryDirectory(prefix="telo-slots-", ignore_cleanup_errors=True)
        job = {**job, "folder": folder.name, "path": str(path), "key": key}
        worker = await start_worker("serve", job, _ENGINE_DEFAULTS | inherited(*_ENGINE_SETTINGS))
        try:
            ready = await receive(worker)
            if ready is None:
                raise _load_failure(worker, path)
        except BaseException:
            folder.cleanup()
            await worker.stop()
            raise
        endpoint = Endpoint(
            ready["address"],
            model,
            key,
            # A slow CPU may read a long prompt for many minutes before the first token.
            timeout=3600.0,
            headers=_NO_REUSE,
            name="llama.cpp",
            fixes={
                failures.ERR_CONTEXT_LENGTH: "Shorten the prompt, or raise contextSize if the "
                "model allows more.",
                failures.ERR_PROVIDER: "Check the options, and any schema or tool parameters.",
                failures.ERR_TIMEOUT: "Shorten the prompt, or choose a smaller model.",
                **dict.fromkeys(_CONNECTION_LOST, "Run it again."),
            },
        )
        return cls(worker, endpoint, ready, folder, context)

    @property
    def is_running(self) -> bool:
        return self._worker.program() is not None

    async def stream(self, request: Json) -> AsyncGenerator[Json, None]:
        async with self._reporting_a_crash():
            messages = [await self._as_plain_text(message) for message in request["messages"]]
            request = {**request, "messages": messages}
            async with self._slot(*await self._measure(request)) as slot:
                request["options"] = {**(request.get("options") or {}), "id_slot": slot}
                async with aclosing(self._client.stream(request)) as parts:
                    async for part in parts:
                        yield part

    @asynccontextmanager
    async def reading(self, messages: list[Json], longest: int) -> AsyncIterator[Reading]:
        """A slot for `messages` and an answer of at most `longest` tokens, with no thinking."""
        async with self._reporting_a_crash():
            messages = [await self._as_plain_text(message) for message in messages]
            # With an answer begun, the template leaves the model past any place for reasoning.
            begun = {"role": "assistant", "content": "{"}
            options = {"chat_template_kwargs": {"enable_thinking": False}}
            body = self._body({"messages": [*messages, begun], "options": options})
            prompt = await self._prompt_tokens((await self._prompt_text(body)).removesuffix("{"))
            whole_token = (await self.tokens_of("a"))[-1]
            async with self._slot(prompt, len(prompt) + longest + 1) as slot:
                yield Reading(self._client, slot, prompt, whole_token)

    async def tokens_of(self, text: str) -> Tokens:
        """For short texts that come up again and again. No control token is among them."""
        if text not in self._tokens:
            reply = await self.post("/tokenize", content=text, parse_special=False)
            if len(self._tokens) >= _MOST_TEXTS_KEPT:
                self._tokens.clear()
            self._tokens[text] = tuple(reply["tokens"])
        return self._tokens[text]

    async def post(self, path: str, /, **body: Any) -> Json:
        async with self._reporting_a_crash():
            return await self._client.post(path, **body)

    async def stop(self) -> None:
        await self._worker.stop()
        await self._client.close()
        self._folder.cleanup()

    async def _measure(self, request: Json) -> tuple[Tokens, int]:
        """Its prompt, and the most tokens that this and the answer can take."""
        try:
            body = self._body(request)
            prompt = await self._prompt_tokens(await self._prompt_text(body))
        except InvokeError as error:
            if error.code in _CONNECTION_LOST:
                raise
            return (), self.context_size  # It runs alone, and is mended or refused there.
        return prompt, len(prompt) + (_longest_answer(body) or self.context_size)

    @asynccontextmanager
    async def _slot(self, prompt: Tokens, size: int) -> AsyncIterator[int]:
        async with self._slots.take(prompt, size) as slot:
            if not self.is_running:
                raise EndedWhileWaiting
            # The slot is held until a crash is known, so that those who wait learn of it.
            async with self._reporting_a_crash():
                yield slot

    def _body(self, request: Json) -> Json:
        return _Request(request, self._endpoint, self._context.label, False, {}).body()

    async def _prompt_text(self, body: Json) -> str:
        return str((await self._client.post("/apply-template", **body))["prompt"])

    async def _prompt_tokens(self, text: str) -> Tokens:
        reply = await self._client.post("/tokenize", content=text, add_special=True)
        return tuple(reply["tokens"])

    async def _copy(self, source: int, targets: list[int]) -> None:
        """llama.cpp copies a slot only by way of a file. If that fails, prompts are read again."""
        try:
            with suppress(InvokeError):
                await self._client.post(f"/slots/{source}?action=save", filename=_SLOT_FILE)
                for slot in set(range(SLOTS)) - {source}:
                    await self._client.post(f"/slots/{slot}?action=erase")
                for slot in targets:
                    await self._client.post(f"/slots/{slot}?action=restore", filename=_SLOT_FILE)
        finally:
            await asyncio.to_thread(Path(self._folder.name, _SLOT_FILE).unlink, missing_ok=True)

    async def _as_plain_text(self, message: Json) -> Json:
        """Break up the model's control tokens, which would end the message or forge another."""
        text = "\n".join(part["text"] for part in parts_in(message.get("content") or ""))
        if not (markers := set(_MARKER.findall(text))):
            return message
        reply = await self._client.post("/tokenize", content=" ".join(markers), with_pieces=True)
        for marker in markers & {str(token["piece"]) for token in reply["tokens"]}:
            text = text.replace(marker, f"{marker[0]}\N{ZERO WIDTH SPACE}{marker[1:]}")
        return {**message, "content": text}

    @asynccontextmanager
    async def _reporting_a_crash(self) -> AsyncIterator[None]:
        try:
            yield
        except InvokeError as error:
            if error.code in _CONNECTION_LOST and await self._worker.ends_within(_EXIT_SECONDS):
                raise InvokeError(
                    "ERR_MODEL_CRASHED",
                    f"{self._context.label}: the model's process {self._worker.how_it_ended()}.\n"
                    f"Run it again, which starts it afresh. If it keeps failing, {_LESS_MEMORY}",
                ) from None
            raise


def _longest_answer(body: Json) -> int | None:
    """In tokens, if there is one answer and a limit to it."""
    names = ("max_tokens", "max_completion_tokens", "n_predict")
    limits = [body[name] for name in names if name in body]
    is_limited = all(isinstance(limit, int) and limit > 0 for limit in limits)
    return max(limits, default=None) if is_limited and body.get("n", 1) == 1 else None


def _load_failure(worker: ChildProcess, path: Path) -> InvokeError:
    log = worker.last_output().splitlines()
    # The first error is the cause. Those after it only say that loading failed.
    logged = next((match[1] for match in map(_LOGGED_ERROR.match, log) if match), "")
    if not logged:
        cause = f"its process {worker.how_it_ended()}"
        details = "".join(f"  {line[:300]}\n" for line in log[-1:])
        fix = f"If memory is short, {_LESS_MEMORY}"
    else:
        details = f"  {logged[:300]}\n"
        if "alloc" in logged:
            cause, fix = "there is not enough memory", f"Free some, or {_LESS_MEMORY}"
        elif re.search("unknown (model arch|pre-token)|version", logged):
            cause = "it does not know this kind of model"
            fix = "Upgrade xllamacpp, or choose another model."
        else:
            cause, fix = "the file is incomplete or damaged", how_to_replace(path)
    message = f"llama.cpp cannot load {path}: {cause}.\n{details}{fix}"
    return InvokeError("ERR_MODEL_LOAD_FAILED", message)
