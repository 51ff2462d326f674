"""The `anthropic` SDK, used for its raw bytes. Importing this is slow: do it on the first call."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable
from urllib.parse import parse_qsl, urlsplit

import anthropic
import httpx2
from anthropic._constants import ANTHROPIC_API_VERSION

from telo_jupyter.modules.anthropic.request import is_anthropic
from telo_jupyter.modules.hosted.transport import http
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint, public_address

http.redact_logs("anthropic._base_client")


class Connection(anthropic.AsyncAnthropic):
    """Sends what the endpoint says, and nothing that the SDK finds in the environment."""

    def __init__(self, endpoint: Endpoint, path: str, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._endpoint = endpoint
        self._path = path
        super().__init__(
            api_key="unused",
            # Other tools want the address with /v1, so ANTHROPIC_BASE_URL may have it.
            base_url=public_address(endpoint.base_url).removesuffix("/v1"),
            default_query=dict(parse_qsl(urlsplit(endpoint.base_url).query)),
            max_retries=0,
            timeout=http.TIMEOUT,
            open_telemetry=False,
            http_client=http.http_client(endpoint),
        )
        # These come from ANTHROPIC_CUSTOM_HEADERS, and the SDK adds them to `default_headers`.
        self._custom_headers = {}

    @property
    def default_headers(self) -> dict[str, str | anthropic.Omit]:
        json = "application/json"
        usual = {"Accept": json, "Content-Type": json, "User-Agent": self.user_agent}
        return {**usual, "anthropic-version": ANTHROPIC_API_VERSION}

    async def _send(self, body: bytes) -> httpx2.Response:
        key = self._endpoint.key
        headers: dict[str, str | anthropic.Omit] = {
            "authorization": f"Bearer {key}" if key else anthropic.omit
        }
        if key and not is_anthropic(self._endpoint):
            # Many gateways read only this older header.
            headers["x-api-key"] = key
        headers |= self._endpoint.headers
        return await self.post(
            self._path,
            cast_to=httpx2.Response,
            content=body,
            options={"headers": headers},
            stream=True,
        )

    def exchange(self, body: bytes) -> AsyncGenerator[bytes, None]:
        sdk_error = anthropic.APIConnectionError
        return http.read_body(lambda: self._send(body), self._endpoint, sdk_error, self._redact)
