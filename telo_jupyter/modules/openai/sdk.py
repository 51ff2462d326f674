"""The `openai` SDK, used for its raw bytes. Importing this is slow, so do it on the first call."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai
from openai._models import FinalRequestOptions

from telo_jupyter.modules.hosted.transport import http
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint, public_address

http.redact_logs("openai._base_client")


class Connection(openai.AsyncOpenAI):
    """Posts to one path what the endpoint says, and nothing that the SDK finds in the environment.

    Only the body differs between requests. The rest is built once, as it took a sixth of a call.
    """

    def __init__(self, endpoint: Endpoint, path: str, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._endpoint = endpoint
        super().__init__(
            api_key="unused",
            base_url=public_address(endpoint.base_url),
            default_query=dict(parse_qsl(urlsplit(endpoint.base_url).query)),
            max_retries=0,
            timeout=http.TIMEOUT,
            http_client=http.http_client(endpoint),
        )
        headers: dict[str, str | openai.Omit] = {
            "Authorization": f"Bearer {endpoint.key}" if endpoint.key else openai.omit,
            **endpoint.headers,
        }
        self._options = FinalRequestOptions.construct(method="post", url=path, headers=headers)
        self._bodiless: httpx2.Request | None = None

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        json = "application/json"
        return {"Accept": json, "Content-Type": json, "User-Agent": self.user_agent}

    def _build_request(self, options: FinalRequestOptions, **rest: Any) -> httpx2.Request:
        assert isinstance(options.content, bytes)
        if self._bodiless is None:
            self._bodiless = super()._build_request(self._options, **rest)
        return http.with_body(self._bodiless, options.content, self._client.cookies)

    async def _send(self, body: bytes) -> httpx2.Response:
        options = self._options.model_copy(update={"content": body})
        return await self.request(httpx2.Response, options, stream=True)

    def exchange(self, body: bytes) -> AsyncGenerator[bytes, None]:
        return http.read_body(
            lambda: self._send(body), self._endpoint, openai.APIConnectionError, self._redact
        )
