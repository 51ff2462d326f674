"""The HTTP client that an SDK is given. Importing this is slow, so do it on the first call."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from contextvars import ContextVar
from email.utils import parsedate_to_datetime

import httpx2

from telo_jupyter.modules.hosted.transport.endpoint import Endpoint, public_address
from telo_jupyter.modules.hosted.transport.events import parse_or_text
from telo_jupyter.modules.hosted.transport.failures import (
    ERR_NETWORK_UNREACHABLE,
    ERR_STREAM_CUT,
    Failure,
)

#: Only connecting is timed here. A read timeout would start again at every keep-alive.
TIMEOUT = httpx2.Timeout(None, connect=5)
_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)
_MAX_ERROR_BYTES = 1 << 20
_redact: ContextVar[Callable[[str], str] | None] = ContextVar("redact", default=None)


def _redacted(record: logging.LogRecord) -> bool:
    if redact := _redact.get():
        record.msg, record.args = redact(record.getMessage()), ()
    return True


def redact_logs(*loggers: str) -> None:
    """Keep keys out of what these log of our responses, whose headers may echo one."""
    for name in loggers:
        logging.getLogger(name).addFilter(_redacted)


redact_logs("httpx2", "httpcore2.http11")


def http_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    """A client that follows no redirect, and raises a `Failure` for any status but 2xx."""
    try:
        httpx2.URL(public_address(endpoint.base_url))
    except httpx2.InvalidURL as error:
        raise Failure(ERR_NETWORK_UNREACHABLE, "cannot reach {server}", str(error)) from None
    is_direct = endpoint.is_loopback or not endpoint.use_proxies
    try:
        return httpx2.AsyncClient(
            # A transport of our own turns off the environment's proxies, not its certificates.
            transport=httpx2.AsyncHTTPTransport(limits=_LIMITS) if is_direct else None,
            limits=_LIMITS,
            timeout=TIMEOUT,
            follow_redirects=False,
            event_hooks={"response": [_check_status]},
        )
    except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
        cause = "the proxy or certificate settings for {server} cannot be used"
        fix = "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
        raise Failure(ERR_NETWORK_UNREACHABLE, cause, str(error), fix) from None


def with_body(bodiless: httpx2.Request, body: bytes, cookies: httpx2.Cookies) -> httpx2.Request:
    request = httpx2.Request(
        bodiless.method,
        bodiless.url,
        headers=bodiless.headers,
        cookies=cookies,
        stream=httpx2.ByteStream(body),
        extensions=bodiless.extensions,
    )
    request.headers["Content-Length"] = str(len(request.read()))
    return request


async def read_body(
    send: Callable[[], Awaitable[httpx2.Response]],
    endpoint: Endpoint,
    sdk_error: type[Exception],
    redact: Callable[[str], str],
) -> AsyncGenerator[bytes, None]:
    """The body of a response. `sdk_error` is what the SDK wraps a network error in."""
    token = _redact.set(redact)
    try:
        response = await send()
    except (sdk_error, OSError) as error:
        raise _unanswered(error.__cause__ or error, endpoint) from None
    finally:
        _redact.reset(token)
    try:
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                yield chunk
    except (httpx2.RequestError, sdk_error, OSError):
        raise Failure.cut("The connection was lost.") from None
    finally:
        await response.aclose()


def _unanswered(error: BaseException, endpoint: Endpoint) -> Failure:
    if isinstance(error, Failure):
        return error  # From `_check_status`, which an SDK may take for a network error.
    if isinstance(error, httpx2.RemoteProtocolError | httpx2.ReadError | httpx2.WriteError):
        cause = "{server} closed the connection without answering"
        return Failure(ERR_STREAM_CUT, cause, is_transient=True)
    reason = "The connection timed out." if isinstance(error, httpx2.TimeoutException) else error
    # Nothing on the way to this machine recovers by waiting.
    is_transient = not endpoint.is_loopback
    return Failure(
        ERR_NETWORK_UNREACHABLE, "cannot reach {server}", str(reason), is_transient=is_transient
    )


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
    said = parse_or_text(body.decode("utf-8-sig", "replace").strip().removeprefix("data:"))
    raise Failure.reported(said, response.status_code, retry_after(response.headers))


def _redirected(response: httpx2.Response) -> Failure:
    target = ""
    with suppress(ValueError, httpx2.InvalidURL):
        target = f"To {public_address(str(response.url.join(response.headers['location'])))}"
    cause = "{server} redirects the request, and prompts and keys do not follow redirects"
    fix = "If you trust the new address, set baseUrl to it."
    return Failure(ERR_NETWORK_UNREACHABLE, cause, target, fix, response.status_code)


def retry_after(headers: httpx2.Headers) -> float | None:
    """The seconds that a response asks us to wait, if it says."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) / per_second) < math.inf:
                return seconds
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
