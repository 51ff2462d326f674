"""The controllers of models that are served over HTTP."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Generic, TypeVar
from urllib.parse import urlsplit

from telo_jupyter.modules.ai.content.pdf import with_files_as_text
from telo_jupyter.modules.hosted.client import Client
from telo_jupyter.modules.hosted.config import HostedConfig, RateLimit
from telo_jupyter.modules.hosted.credentials import Vendor, default_address, resolve_endpoint
from telo_jupyter.modules.hosted.service import Service
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.plugin import Context, Json
from telo_jupyter.plugin.calls import Limits

S = TypeVar("S", bound=Service)


class HostedController(Generic[S]):
    """What every hosted model has: an address, a key, limits and a price."""

    def __init__(
        self,
        config: HostedConfig,
        context: Context,
        vendor: Vendor,
        client_for: Callable[[Endpoint, Context], S],
    ) -> None:
        self._config = config
        self._context = context
        self._vendor = vendor
        self._client_for = client_for
        self._client: S | None = None
        self._starting = asyncio.Lock()

    def snapshot(self) -> Json:
        return self._config.public()

    async def tariff(self) -> Json:
        """A model on a machine of one's own has no list price, so the list need not load for it."""
        if price := self._config.price:
            return {"input_price": price.input, "output_price": price.output}
        address = self._config.base_url or default_address(self._vendor, self._context)
        is_the_vendors = re.match(self._vendor.model_names, self._config.model) is not None
        return {
            "address": address if address.startswith("https://") else "",
            "vendor": self._vendor.price_list if is_the_vendors else "",
        }

    async def call_limits(self) -> Limits:
        # Connected first, or the paced requests would pile up behind the imports.
        await (self._client or await self._start()).connect()
        rate = self._config.rate_limit or RateLimit.model_construct()
        return Limits(self._config.max_retries, rate.requests_per_minute, rate.tokens_per_minute)

    async def service_address(self) -> str:
        return (self._client or await self._start()).address

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    async def _start(self) -> S:
        async with self._starting:
            if self._client is None:
                endpoint = await resolve_endpoint(self._config, self._vendor, self._context)
                self._client = self._client_for(endpoint, self._context)
            return self._client


class HostedModel(HostedController[Client]):
    """A chat model."""

    async def invoke(self, request: Json) -> Json:
        client = self._client or await self._start()
        return await client.invoke(await self._readable(request, client.endpoint))

    async def stream(self, request: Json) -> AsyncGenerator[Json, None]:
        client = self._client or await self._start()
        async with aclosing(client.stream(await self._readable(request, client.endpoint))) as parts:
            async for part in parts:
                yield part

    async def _readable(self, request: Json, endpoint: Endpoint) -> Json:
        # Another server may take a file part and drop it without a word.
        takes_files = f".{endpoint.host}".endswith(f".{urlsplit(self._vendor.address).hostname}")
        return request if takes_files else await with_files_as_text(request, self._context)
