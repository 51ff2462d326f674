"""Raw bytes over HTTP. Importing this is slow, so do it on the first call.

No vendor's SDK is used: our readers take the bytes, our layers retry, and an SDK would add headers
from the environment that must not reach other addresses. aiohttp takes a third of httpx's time
for a request, which sets the pace of a batch.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from urllib.parse import urljoin, urlsplit

import aiohttp
from multidict import CIMultiDict

from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.events import parse_or_text
from telo_jupyter.modules.hosted.transport.failures import (
    ERR_NETWORK_UNREACHABLE,
    ERR_STREAM_CUT,
    Failure,
)
from telo_jupyter.modules.hosted.transport.network import certificates, proxy_for
from telo_jupyter.modules.hosted.transport.rate_limits import quotas, retry_after
from telo_jupyter.plugin.calls import current_call
from telo_jupyter.plugin.system.http import is_loopback, public_address

#: Only connecting is timed here. A read timeout would start again at every keep-alive.
_TIMEOUT = aiohttp.ClientTimeout(total=None, connect=5)
#: Servers close an idle connection about then, and a request that met the closing would fail.
_KEEP_ALIVE_SECONDS = 5
_MAX_HEADER_BYTES = 100_000
_MAX_ERROR_BYTES = 1 << 20
_MAX_UNREAD_CHUNKS = 1000

#: The chunks of a body, and then `None` or what ended it.
_Chunks = asyncio.Queue[bytes | Exception | None]
#: A multipart body. Each field is a name and a text, or a file's name, bytes and media type.
Form = list[tuple[str, str | tuple[str, bytes, str]]]


class Connection:
    """Sends what the endpoint says, and nothing from the environment. It follows no redirect."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._base_url = public_address(endpoint.base_url)
        self._query = urlsplit(endpoint.base_url).query
        try:
            self._proxy = proxy_for(self._base_url)
            self._certificates = certificates(self._base_url)
        except (OSError, ValueError) as error:
            cause = "the proxy or certificate settings for {server} cannot be used"
            fix = "Check HTTPS_PROXY, ALL_PROXY, SSL_CERT_FILE and REQUESTS_CA_BUNDLE."
            raise Failure(ERR_NETWORK_UNREACHABLE, cause, str(error), fix) from None
        json = "application/json"
        self._headers = CIMultiDict(
            {"Accept": json, "Content-Type": json, "User-Agent": "telo-jupyter"}
        )
        if endpoint.key:
            self._headers["Authorization"] = f"Bearer {endpoint.key}"
        self._headers.update(endpoint.headers)

    async def post(self, path: str, body: bytes | Form) -> AsyncGenerator[bytes, None]:
        """Posts on the first read, and gives the response's body. It raises `Failure`."""
        # aiohttp drops what is still unread when a connection breaks, so a task reads it at once.
        chunks: _Chunks = asyncio.Queue(_MAX_UNREAD_CHUNKS)
        receiving = asyncio.create_task(self._receive(path, body, chunks))
        try:
            while (chunk := await chunks.get()) is not None:
                if isinstance(chunk, Exception):
                    raise chunk
                yield chunk
        finally:
            if receiving.cancel():
                await asyncio.wait([receiving])

    async def close(self) -> None:
        await self._session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        """Made on first use, since it belongs to the running loop."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                ssl=self._certificates, limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS
            ),
            # A balancer's cookie keeps us with one server, even at a bare IP address.
            cookie_jar=aiohttp.CookieJar(unsafe=True),
            timeout=_TIMEOUT,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )

    async def _receive(self, path: str, body: bytes | Form, chunks: _Chunks) -> None:
        try:
            async with await self._send(path, body) as response:
                if call := current_call.get():
                    call.quotas = list(quotas(response.headers))
                if response.status >= 300:
                    raise await _refusal(response)
                async for chunk in response.content.iter_any():
                    await chunks.put(chunk)
        except (aiohttp.ClientError, OSError):
            await chunks.put(Failure.cut("The connection was lost."))
        except Exception as error:
            await chunks.put(error)
        else:
            await chunks.put(None)

    async def _send(self, path: str, body: bytes | Form) -> aiohttp.ClientResponse:
        url = f"{self._base_url}{path}?{self._query}".rstrip("?")
        data: bytes | aiohttp.FormData
        if isinstance(body, bytes):
            data, headers = body, self._headers
        else:
            data, headers = _multipart(body), self._headers.copy()
            del headers["Content-Type"]  # aiohttp writes one with the boundary in it.
        try:
            return await self._session.post(
                url, data=data, headers=headers, proxy=self._proxy, allow_redirects=False
            )
        except (aiohttp.ClientError, OSError) as error:
            raise _unanswered(error, self._endpoint) from None


def _multipart(form: Form) -> aiohttp.FormData:
    # Quoting would turn the field `image[]` into `image%5B%5D`.
    data = aiohttp.FormData(quote_fields=False)
    for name, value in form:
        if isinstance(value, str):
            data.add_field(name, value)
        else:
            filename, content, media_type = value
            data.add_field(name, BytesIO(content), filename=filename, content_type=media_type)
    return data


def _unanswered(error: Exception, endpoint: Endpoint) -> Failure:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = "the certificate of {server} is not trusted"
        fix = "If your network has its own authority, set REQUESTS_CA_BUNDLE to its certificates."
        return Failure(ERR_NETWORK_UNREACHABLE, cause, str(error.certificate_error), fix)
    if isinstance(error, aiohttp.InvalidURL):
        return Failure(ERR_NETWORK_UNREACHABLE, "cannot reach {server}", "It is no valid address.")
    # These errors' own texts would quote the proxy's address, and so its password.
    if isinstance(error, aiohttp.ClientHttpProxyError):
        reason = f"The proxy answered {error.status} {error.message}."
    elif isinstance(error, aiohttp.ClientConnectorError):
        reason = str(error.os_error)
    elif isinstance(error, TimeoutError):
        reason = "The connection timed out."
    else:
        cause = "{server} closed the connection without answering"
        return Failure(ERR_STREAM_CUT, cause, is_transient=True)
    # Nothing on the way to this machine recovers by waiting.
    is_transient = not is_loopback(endpoint.base_url)
    return Failure(
        ERR_NETWORK_UNREACHABLE, "cannot reach {server}", reason, is_transient=is_transient
    )


async def _refusal(response: aiohttp.ClientResponse) -> Failure:
    if response.status < 400 and "location" in response.headers:
        return _redirected(response)
    body = bytearray()
    with suppress(aiohttp.ClientError):
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > _MAX_ERROR_BYTES:
                break
    error = parse_or_text(body.decode("utf-8-sig", "replace").strip().removeprefix("data:"))
    should_retry = {"true": True, "false": False}.get(response.headers.get("x-should-retry", ""))
    return Failure.reported(error, response.status, retry_after(response.headers), should_retry)


def _redirected(response: aiohttp.ClientResponse) -> Failure:
    target = ""
    with suppress(ValueError):
        target = f"To {public_address(urljoin(str(response.url), response.headers['location']))}"
    cause = "{server} redirects the request, and prompts and keys do not follow redirects"
    fix = "If you trust the new address, set baseUrl to it."
    return Failure(ERR_NETWORK_UNREACHABLE, cause, target, fix, response.status)
