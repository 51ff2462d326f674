"""The `openai` SDK, used for its raw bytes. Importing this is slow, so do it on the first call."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from telo_jupyter.modules.remote import http
from telo_jupyter.modules.remote.endpoint import Endpoint, public_address

http.redact_logs("openai._base_client")


class Connection(openai.AsyncOpenAI):
    """Sends what the endpoint says, and nothing that the SDK finds in the environment."""

    def __init__(self, endpoint: Endpoint, redact: Callable[[str], str]) -> None:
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

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        json = "application/json"
        return {"Accept": json, "Content-Type": json, "User-Agent": self.user_agent}

    async def _send(self, path: str, body: bytes) -> httpx2.Response:
        key = self._endpoint.key
        headers: dict[str, str | openai.Omit] = {
            "Authorization": f"Bearer {key}" if key else openai.omit,
            **self._endpoint.headers,
        }
        # Given whole, the address is parsed once and not three times.
        url = f"{self.base_url}{path.lstrip('/')}"
        return await self.post(
            url, cast_to=httpx2.Response, content=body, options={"headers": headers}, stream=True
        )

    def exchange(self, path: str, body: bytes) -> AsyncGenerator[bytes, None]:
        return http.read_body(
            lambda: self._send(path, body), self._endpoint, openai.APIConnectionError, self._redact
        )
