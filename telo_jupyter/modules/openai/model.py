"""The controller of `AiOpenai.OpenaiModel`."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from telo_jupyter.modules.openai.chat import ChatClient
from telo_jupyter.modules.remote.config import RemoteConfig
from telo_jupyter.modules.remote.credentials import Vendor, resolve_endpoint
from telo_jupyter.plugin import Context, Json

OPENAI = Vendor(
    address="https://api.openai.com/v1",
    address_variable="OPENAI_BASE_URL",
    key_variable="OPENAI_API_KEY",
    headers_variable="OPENAI_CUSTOM_HEADERS",
    header_variables={
        "OpenAI-Organization": "OPENAI_ORG_ID",
        "OpenAI-Project": "OPENAI_PROJECT_ID",
    },
)


class OpenaiModel:
    def __init__(self, config: RemoteConfig, context: Context) -> None:
        self._config = config
        self._context = context
        self._client: ChatClient | None = None
        self._starting = asyncio.Lock()

    async def invoke(self, request: Json) -> Json:
        client = self._client or await self._start()
        return await client.invoke(request)

    async def stream(self, request: Json) -> AsyncGenerator[Json, None]:
        client = self._client or await self._start()
        async with aclosing(client.stream(request)) as parts:
            async for part in parts:
                yield part

    def snapshot(self) -> Json:
        return self._config.public()

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    async def _start(self) -> ChatClient:
        async with self._starting:
            if self._client is None:
                endpoint = await resolve_endpoint(self._config, OPENAI, self._context)
                self._client = ChatClient(endpoint, self._context)
            return self._client
