"""Raw bytes through a vendor's SDK. Importing this is slow, so do it on the first call."""

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress
from types import ModuleType
from typing import Any
from urllib.parse import parse_qsl, urlsplit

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


class SdkConnection:
    """Sends what the endpoint says, and nothing that the SDK finds in the environment.

    The vendors' SDKs have one interface: `package` is the SDK, and `new_client` makes its client.
    """

    def __init__(
        self,
        package: ModuleType,
        new_client: Callable[..., Any],
        endpoint: Endpoint,
        headers: Mapping[str, str],
        redact: Callable[[str], str],
    ) -> None:
        self._endpoint = endpoint
        self._redact = redact
        self._network_error: type[Exception] = package.APIConnectionError
        self._sdk = new_client(
            api_key="unused",
            base_url=public_address(endpoint.base_url),
            default_query=dict(parse_qsl(urlsplit(endpoint.base_url).query)),
            max_retries=0,
            timeout=_TIMEOUT,
            http_client=_http_client(endpoint),
        )
        json = "application/json"
        ours = {"Accept": json, "Content-Type": json, "User-Agent": self._sdk.user_agent}
        if endpoint.key:
            ours["Authorization"] = f"Bearer {endpoint.key}"
        # The SDK's default headers include those from the environment, so all are left out.
        theirs = dict.fromkeys(["Authorization", *self._sdk.default_headers], package.omit)
        # Before 3.0, `openai` drops or replaces a header only under its own spelling of the name.
        spelling = {name.lower(): name for name in theirs}
        self._headers = theirs | {
            spelling.get(name.lower(), name.title()): value
            for each in (ours, headers, endpoint.headers)
            for name, value in each.items()
        }

    async def post(self, path: str, body: bytes) -> AsyncGenerator[bytes, None]:
        """Posts on the first read, and gives the response's body. It raises `Failure`."""
        options = {"headers": self._headers}
        try:
            with redacting_logs(self._redact):
                reply = await self._sdk.post(
                    path, cast_to=httpx2.Response, content=body, options=options, stream=True
                )
        except (self._network_error, OSError) as error:
            raise _unanswered(error.__cause__ or error, self._endpoint) from None
        # Before 3.0, as on Colab, `openai` wraps the response in a stream of its own.
        response: httpx2.Response = reply if isinstance(reply, httpx2.Response) else reply.response
        try:
            async with aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    yield chunk
        except (httpx2.RequestError, self._network_error, OSError):
            raise Failure.cut("The connection was lost.") from None
        finally:
            await response.aclose()

    async def close(self) -> None:
        await self._sdk.close()


def _http_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    """A client that follows no redirect, and raises a `Failure` for any status but 2xx."""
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
            event_hooks={"response": [_note_quotas, _check_status, _drop_unused_headers]},
        )
    except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
        cause = "the proxy or certificate settings for {server} cannot be used"
        fix = "Check HTTPS_PROXY, ALL_PROXY, SSL_CERT_FILE and REQUESTS_CA_BUNDLE."
        raise Failure(ERR_NETWORK_UNREACHABLE, cause, str(error), fix) from None


def _unanswered(error: BaseException, endpoint: Endpoint) -> Failure:
    if isinstance(error, Failure):
        return error  # From `_check_status`, which an SDK may take for a network error.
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


async def _note_quotas(response: httpx2.Response) -> None:
    if call := current_call.get():
        call.quotas = list(quotas(response.headers))


async def _check_status(response: httpx2.Response) -> None:
    """Runs before the SDK sees the response, as it would read an error's body without limit."""
    if response.is_success:
        return
    if response.has_redirect_location:
        raise _redirected(response)
    body = bytearray()
    with suppress(httpx2.RequestError):
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > _MAX_ERROR_BYTES:
                    break
    error = parse_or_text(body.decode("utf-8-sig", "replace").strip().removeprefix("data:"))
    should_retry = {"true": True, "false": False}.get(response.headers.get("x-should-retry", ""))
    raise Failure.reported(error, response.status_code, retry_after(response.headers), should_retry)


async def _drop_unused_headers(response: httpx2.Response) -> None:
    """An SDK logs the headers and the reason of a response, which may echo a key."""
    needed = ("content-type", "content-encoding")
    response.headers = httpx2.Headers(
        [each for each in response.headers.items() if each[0] in needed]
    )
    response.extensions.pop("reason_phrase", None)


def _redirected(response: httpx2.Response) -> Failure:
    target = ""
    with suppress(ValueError, httpx2.InvalidURL):
        target = f"To {public_address(str(response.url.join(response.headers['location'])))}"
    cause = "{server} redirects the request, and prompts and keys do not follow redirects"
    fix = "If you trust the new address, set baseUrl to it."
    return Failure(ERR_NETWORK_UNREACHABLE, cause, target, fix, response.status_code)
