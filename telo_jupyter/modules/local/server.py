"""A running llama.cpp server, and the client that talks to it."""

from __future__ import annotations

import re
import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.local.child import Child
from telo_jupyter.modules.local.config import LocalModelConfig
from telo_jupyter.modules.local.sources import how_to_replace
from telo_jupyter.modules.openai.chat import ChatClient, Endpoint
from telo_jupyter.modules.remote import failures
from telo_jupyter.plugin import Context, Json

_RESTART = "Run it again, which starts the model afresh."
_LESS_MEMORY = "lower contextSize or choose a smaller model."
_CONNECTION_LOST = (failures.ERR_NETWORK_UNREACHABLE, failures.ERR_STREAM_CUT)
#: A process closes its sockets a moment before its end is announced.
_EXIT_SECONDS = 2.0
_LOGGED_ERROR = re.compile(r"[\d.]+ E .*?: +(?:error loading model: )?(.+)")


class Server:
    def __init__(self, child: Child, client: ChatClient, knows_tools: bool, label: str) -> None:
        self._child = child
        self._client = client
        self._label = label
        #: Whether the model's chat template can show it tools.
        self.knows_tools = knows_tools

    @classmethod
    async def start(cls, path: Path, config: LocalModelConfig, context: Context) -> Server:
        key = secrets.token_hex(24)
        job = {
            "path": str(path),
            "key": key,
            **config.model_dump(include={"threads", "context_size"}),
        }
        child = await Child.start("serve", job)
        try:
            ready = await child.receive()
            if ready is None:
                raise _load_failure(child, path)
        except BaseException:
            await child.stop()
            raise
        endpoint = Endpoint(
            f"{ready['address']}/v1",
            config.model,
            key,
            # A slow CPU may read a long prompt for many minutes before the first token.
            timeout=3600.0,
            max_retries=0,
            name="llama.cpp",
            fixes={
                failures.ERR_CONTEXT_LENGTH: "Shorten the prompt, or raise contextSize if the "
                "model allows more.",
                failures.ERR_PROVIDER: "Check the options, and any schema or tool parameters.",
                failures.ERR_TIMEOUT: "Shorten the prompt, or choose a smaller model.",
                **dict.fromkeys(_CONNECTION_LOST, "Run it again."),
            },
        )
        return cls(child, ChatClient(endpoint, context), ready["knows_tools"], context.label)

    @property
    def is_running(self) -> bool:
        return self._child.is_running

    async def stream(self, request: Json) -> AsyncGenerator[Json, None]:
        try:
            async with aclosing(self._client.stream(request)) as parts:
                async for part in parts:
                    yield part
        except InvokeError as error:
            if error.code in _CONNECTION_LOST and await self._child.ends_within(_EXIT_SECONDS):
                raise InvokeError(
                    "ERR_MODEL_CRASHED",
                    f"{self._label}: the model's process {self._child.how_it_ended()}.\n"
                    f"{_RESTART} If it keeps failing, {_LESS_MEMORY}",
                ) from None
            raise

    async def stop(self) -> None:
        await self._child.stop()
        await self._client.close()


def _load_failure(child: Child, path: Path) -> InvokeError:
    log = child.last_lines()
    # The first error is the cause. Those after it only say that loading failed.
    logged = next((match[1] for match in map(_LOGGED_ERROR.match, log) if match), "")
    if not logged:
        cause = f"its process {child.how_it_ended()}"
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
