"""Raw bytes over HTTP. Importing this is slow, so do it on the first call.

No vendor's SDK is used: our readers take the bytes, our layers retry, and an SDK would add headers
from the environment that must not reach other addresses.
"""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from urllib.parse import urlsplit

import httpx2

from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.events import parse_or_text
from telo_jupyter.modules.hosted.transport.failures import (
    ERR_NETWORK_UNREACHABLE,
    ERR_STREAM_CUT,
    Failure,
)
from telo_jupyter.modules.hosted.transport.rate_limits import quotas, retry_after
from telo_jupyter.plugin.calls import current_call
from telo_jupyter.plugin.system.http import (
    certificates_for,
    is_loopback,
    public_address,
    redacting_logs,
)

#: Only connecting is timed here. A read timeout would start again at every keep-alive.
_TIMEOUT = httpx2.Timeout(None, connect=5)
_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)
_MAX_ERROR_BYTES = 1 << 20


class Connection:
    """Sends what the endpoint says, and nothing from the environment."""

    def __init__(self, endpoint: Endpoint, redact: Callable[[str], str]) -> None:
        self._endpoint = endpoint
        self._redact = redact
        self._client = _http_client(endpoint)
        json = "application/json"
        self._headers = httpx2.Headers(
            {"Accept": json, "Content-Type": json, "User-Agent": "telo-jupyter"}
        )
        self._headers["Accept-Encoding"] = self._client.headers["Accept-Encoding"]
        if endpoint.key:
            self._headers["Authorization"] = f"Bearer {endpoint.key}"
        self._headers.update(dict(endpoint.headers))
        self._urls: dict[str, httpx2.URL] = {}

    async def post(self, path: str, body: bytes) -> AsyncGenerator[bytes, None]:
        """Posts on the first read, and gives the response's body. It raises `Failure`."""
        request = httpx2.Request(
            "POST",
            self._url(path),
            headers=self._headers,
            cookies=self._client.cookies,
            content=body,
        )
        try:
            with redacting_logs(self._redact):
                response = await self._client.send(request, stream=True)
        except (httpx2.RequestError, OSError) as error:
            raise _unanswered(error, self._endpoint) from None
        try:
            if call := current_call.get():
                call.quotas = list(quotas(response.headers))
            if not response.is_success:
                raise await _refusal(response)
            async with aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    yield chunk
        except (httpx2.RequestError, OSError):
            raise Failure.cut("The connection was lost.") from None
        finally:
            await response.aclose()

    async def close(self) -> None:
        await self._client.aclose()

    def _url(self, path: str) -> httpx2.URL:
        if path not in self._urls:
            base, query = self._endpoint.base_url, urlsplit(self._endpoint.base_url).query
            self._urls[path] = httpx2.URL(f"{public_address(base)}{path}?{query}".rstrip("?"))
        return self._urls[path]


def _http_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    """A client that follows no redirect."""
    try:
        httpx2.URL(public_address(endpoint.base_url))
    except httpx2.InvalidURL as error:
        raise Failure(ERR_NETWORK_UNREACHABLE, "cannot reach {server}", str(error)) from None
    try:
        verify = certificates_for(endpoint.base_url)
        return httpx2.AsyncClient(
            verify=verify,
            # A transport of our own turns off the environment's proxies, not its certificates.
            transport=httpx2.AsyncHTTPTransport(verify=verify, limits=_LIMITS)
            if is_loopback(endpoint.base_url)
            else None,
            limits=_LIMITS,
            timeout=_TIMEOUT,
            follow_redirects=False,
        )
    except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
        cause = "the proxy or certificate settings for {server} cannot be used"
        fix = "Check HTTPS_PROXY, ALL_PROXY, SSL_CERT_FILE and REQUESTS_CA_BUNDLE."
        raise Failure(ERR_NETWORK_UNREACHABLE, cause, str(error), fix) from None


def _unanswered(error: BaseException, endpoint: Endpoint) -> Failure:
    if isinstance(error, httpx2.RemoteProtocolError | httpx2.ReadError | httpx2.WriteError):
        cause = "{server} closed the connection without answering"
        return Failure(ERR_STREAM_CUT, cause, is_transient=True)
    reason = "The connection timed out." if isinstance(error, httpx2.TimeoutException) else error
    if "CERTIFICATE_VERIFY_FAILED" in str(reason):
        cause = "the certificate of {server} is not trusted"
        fix = "If your network has its own authority, set REQUESTS_CA_BUNDLE to its certificates."
        return Failure(ERR_NETWORK_UNREACHABLE, cause, str(reason), fix)
    # Nothing on the way to this machine recovers by waiting.
    is_transient = not is_loopback(endpoint.base_url)
    return Failure(
        ERR_NETWORK_UNREACHABLE, "cannot reach {server}", str(reason), is_transient=is_transient
    )


async def _refusal(response: httpx2.Response) -> Failure:
    if response.has_redirect_location:
        return _redirected(response)
    body = bytearray()
    with suppress(httpx2.RequestError):
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > _MAX_ERROR_BYTES:
                    break
    error = parse_or_text(body.decode("utf-8-sig", "replace").strip().removeprefix("data:"))
    should_retry = {"true": True, "false": False}.get(response.headers.get("x-should-retry", ""))
    return Failure.reported(
        error, response.status_code, retry_after(response.headers), should_retry
    )


def _redirected(response: httpx2.Response) -> Failure:
    target = ""
    with suppress(ValueError, httpx2.InvalidURL):
        target = f"To {public_address(str(response.url.join(response.headers['location'])))}"
    cause = "{server} redirects the request, and prompts and keys do not follow redirects"
    fix = "If you trust the new address, set baseUrl to it."
    return Failure(ERR_NETWORK_UNREACHABLE, cause, target, fix, response.status_code)
