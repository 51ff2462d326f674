"""From what a server or the network did to an error that names the cause and the fix."""

from __future__ import annotations

import html
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from telo_jupyter.errors import (
    ERR_AUTHENTICATION,
    ERR_RATE_LIMITED,
    InvokeError,
    TransientError,
    printable,
)
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.plugin import Context

ERR_CONTEXT_LENGTH = "ERR_CONTEXT_LENGTH"
ERR_MODEL_NOT_FOUND = "ERR_MODEL_NOT_FOUND"
ERR_NETWORK_UNREACHABLE = "ERR_NETWORK_UNREACHABLE"
ERR_PROVIDER = "ERR_PROVIDER"
ERR_QUOTA_EXCEEDED = "ERR_QUOTA_EXCEEDED"
ERR_STREAM_CUT = "ERR_STREAM_CUT"
ERR_TIMEOUT = "ERR_TIMEOUT"

_FIXES = {
    ERR_AUTHENTICATION: "Check apiKey.",
    ERR_CONTEXT_LENGTH: "Shorten the prompt, lower maxTokens, or use a model with more context.",
    ERR_MODEL_NOT_FOUND: "Check the spelling of model, and that your key may use it.",
    ERR_NETWORK_UNREACHABLE: "Check baseUrl, that the server is running, and your connection.",
    ERR_PROVIDER: "Run it again; if it keeps failing, check the server's status or its log.",
    ERR_QUOTA_EXCEEDED: "Add credit or raise the spending limit with the provider, or wait for "
    "the quota to renew.",
    ERR_RATE_LIMITED: "Wait and run it again, send fewer requests at once, or raise maxRetries.",
    ERR_STREAM_CUT: "Run it again; if it keeps failing, check the server's status or its log.",
    ERR_TIMEOUT: "Run it again, or raise timeout.",
}
_CHECK_ADDRESS = "Check that baseUrl is the address of the API, which usually ends in /v1."
_MAX_QUOTE = 400
_MAX_DEPTH = 6

_BAD_KEY = r"(invalid|incorrect|missing).{0,12}api.?key|api.?key.{0,12}(not valid|invalid|expired)"
_ABOUT_KEYS = r"api.?key|token|authenticat|unauthori[sz]ed|credential"
_NO_CREDIT = (
    r"insufficient.(quota|balance|credit|funds)|billing.(hard.limit|not.active)|credit balance"
    r"|spend(ing)?.(limit|cap)|usage.limit|budget.{0,12}exceeded|key limit exceeded"
    r"|(?-i:PerDay)"
)
_LONG_QUOTA = r"per.(day|month)|(daily|monthly).{0,20}(quota|limit)"
#: A daily limit that frees up as the day rolls on asks for a wait this short.
_SHORT_WAIT = 120
_TOO_LONG = (
    r"context.(length|size|window|limit)|(prompt|input).{0,20}(too long|too large|not fit)"
    r"|input token count|maximum (prompt|model) length|reduce the length"
)
_BLIND = (
    r"image.{0,12}(is|are) (not|only) supported|not support.{0,12}(image|vision|multi.?modal)"
    r"|not a (multi.?modal|vision) model|unknown variant .image_url|support image input"
)
_NO_MODEL = (
    r"(model|deployment).?not.?found|(unknown|invalid|no such).model\b|not a valid model"
    r"|\b(model|deployment)\b.{0,120}(not found|not exist|decommissioned)"
)


@dataclass(eq=False)
class Failure(Exception):
    """One attempt that went wrong. It may hold a key: only `to_error` makes it fit to show."""

    code: str
    #: What happened, with `{server}` and `{model}` to fill in.
    cause: str
    #: The words of the server, or of the network.
    quote: str = ""
    fix: str | None = None
    status: int | None = None
    is_transient: bool = False
    retry_after: float | None = None
    #: The server's own word on trying again, from `x-should-retry`.
    should_retry: bool | None = None
    #: The codes and types in the server's error.
    labels: Sequence[str] = ()

    def __repr__(self) -> str:
        return f"Failure({self.code!r})"

    __str__ = __repr__

    @classmethod
    def reported(
        cls,
        body: Any,
        status: int | None = None,
        retry_after: float | None = None,
        should_retry: bool | None = None,
    ) -> Failure:
        """An error that the server sent, with `status` unless it came inside a good response."""
        quote = "; ".join(dict.fromkeys(_messages(body))) or _as_json(body)
        labels = list(_labels(body))
        inner = next((int(code) for code in labels if re.fullmatch("[45][0-9]{2}", code)), 0)
        if retry_after is None:
            retry_after = _retry_delay(body)
        text = f"{' '.join(labels)} {quote[:4000]}"
        code, cause, fix = _diagnose(status or inner, text, retry_after)
        # An answer that failed after it began may have been paid for, so it is not asked again.
        is_busy = status is not None and (status >= 500 or status in (408, 409))
        is_transient = code == ERR_RATE_LIMITED or (code == ERR_PROVIDER and is_busy)
        if code == ERR_QUOTA_EXCEEDED:
            # Gemini asks for a wait of seconds even when the day's quota is gone.
            retry_after = retry_after if (retry_after or 0) > _SHORT_WAIT else None
        elif should_retry is not None:
            is_transient = should_retry
        return cls(code, cause, quote, fix, status, is_transient, retry_after, should_retry, labels)

    @classmethod
    def unreadable(cls, body: Any) -> Failure:
        quote = "; ".join(_messages(body)) or _as_json(body)
        cause = "{server} sent something that is not a model's answer"
        return cls(ERR_PROVIDER, cause, quote, _CHECK_ADDRESS)

    @classmethod
    def cut(cls, quote: str = "") -> Failure:
        return cls(ERR_STREAM_CUT, "the answer from {server} broke off before its end", quote)

    def to_error(self, endpoint: Endpoint, context: Context) -> InvokeError:
        cause = self.cause.format(server=endpoint.origin, model=endpoint.model)
        status = f" (HTTP {self.status})" if self.status else ""
        lines = [f"{context.label}: {cause}{status}."]
        if quote := _shorten(context.redact(self.quote)):
            lines.append(f"  {quote}")
        if self.retry_after:
            lines.append(f"The server asks for a wait of {math.ceil(self.retry_after)} s.")
        lines.append(endpoint.fixes.get(self.code) or self.fix or _FIXES[self.code])
        facts = {"status": self.status, "retryAfter": self.retry_after}
        data = {name: value for name, value in facts.items() if value is not None}
        error_class = TransientError if self.is_transient else InvokeError
        error = error_class(self.code, printable(context.redact("\n".join(lines))), data or None)
        if self.should_retry is False:
            error.attempts = 1  # Given up, whatever its code.
        return error


def _diagnose(status: int, text: str, wait: float | None) -> tuple[str, str, str | None]:
    """Servers agree on few statuses, so their words count too."""

    def mentions(pattern: str) -> bool:
        return re.search(pattern, text, re.IGNORECASE) is not None

    is_used_up = status == 429 and mentions(_LONG_QUOTA) and (wait is None or wait > _SHORT_WAIT)
    if status == 402 or is_used_up or mentions(_NO_CREDIT):
        return ERR_QUOTA_EXCEEDED, "the account at {server} is out of credit or quota", None
    if status == 429 or (not status and mentions("rate.?limit")):
        return ERR_RATE_LIMITED, "{server} is limiting the rate of requests", None
    if status == 401 or mentions(_BAD_KEY) or (status == 403 and mentions(_ABOUT_KEYS)):
        return ERR_AUTHENTICATION, "{server} did not accept the credentials", None
    if status == 413 or mentions(_TOO_LONG):
        return ERR_CONTEXT_LENGTH, "the prompt is too long for '{model}'", None
    if mentions(_BLIND):
        fix = "Send text in place of the image, or use a model that takes images."
        return "ERR_INVALID_INPUT", "'{model}' did not take an image in the request", fix
    if mentions("enable-auto-tool-choice"):
        fix = "Start vLLM with --enable-auto-tool-choice and the model's --tool-call-parser."
        return ERR_PROVIDER, "{server} was started without tool calls", fix
    if status < 500 and mentions(_NO_MODEL):
        return ERR_MODEL_NOT_FOUND, "{server} has no model '{model}'", None
    if status in (404, 405):
        fix = f"{_CHECK_ADDRESS} Check model too."
        return ERR_MODEL_NOT_FOUND, "{server} does not serve '{model}' at this address", fix
    if status == 403:
        return ERR_PROVIDER, "{server} forbade the request", "Check what your account may use."
    if 400 <= status < 500 and status not in (408, 409):
        fix = "Check the options, and that the model takes this kind of input."
        return ERR_PROVIDER, "{server} refused the request", fix
    return ERR_PROVIDER, "{server} failed to answer", None


def _messages(body: Any, depth: int = 0) -> Iterator[str]:
    """The sentences in an error, in whichever envelopes it came."""
    if depth > _MAX_DEPTH:
        return
    if isinstance(body, str) and body.strip():
        yield _page_title(body) or body.strip()
    elif isinstance(body, list):
        for item in body[:5]:
            yield from _messages(item, depth + 1)
    elif isinstance(body, dict):
        if isinstance(place := body.get("loc"), list) and isinstance(body.get("msg"), str):
            yield f"{'.'.join(step for step in place if isinstance(step, str))}: {body['msg']}"
            return
        for name in ("error", "errors", "message", "msg", "detail", "metadata", "raw"):
            yield from _messages(body.get(name), depth + 1)


def _labels(body: Any) -> Iterator[str]:
    """The codes and types in an error."""
    for part in _parts(body):
        values = (part.get(name) for name in ("code", "type", "status", "error_code", "quotaId"))
        yield from (str(value)[:100] for value in values if isinstance(value, str | int))


def _retry_delay(body: Any) -> float | None:
    """Google gives its wait in the error's details, as in `"retryDelay": "34s"`."""
    for part in _parts(body):
        if delay := re.fullmatch(r"([0-9]{1,9}(\.[0-9]+)?)s", str(part.get("retryDelay"))):
            return float(delay[1])
    return None


def _parts(body: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
    """An error, and the envelopes and details in it. A gateway passes one on as JSON text."""
    if depth > 2 * _MAX_DEPTH:
        return
    if isinstance(body, str) and body.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    if isinstance(body, list):
        for item in body[:10]:
            yield from _parts(item, depth + 1)
    elif isinstance(body, dict):
        yield body
        for name in ("error", "details", "violations", "message", "metadata", "raw"):
            yield from _parts(body.get(name), depth + 1)


def _page_title(text: str) -> str | None:
    if not text.lstrip().startswith("<"):
        return None
    title = re.search("<title>([^<]*)</title>", text, re.IGNORECASE)
    return f"A web page: {html.unescape(title[1])}" if title else "A web page."


def _as_json(body: Any) -> str:
    try:
        return json.dumps(body, ensure_ascii=False) if body and not isinstance(body, str) else ""
    except RecursionError:
        return ""


def _shorten(text: str) -> str:
    # A key that the server starred out still shows its first and last characters.
    words = text.split(maxsplit=_MAX_QUOTE)[:_MAX_QUOTE]
    line = " ".join("[redacted]" if re.search(r"[\w-]\*{4}", word) else word for word in words)
    return line if len(line) <= _MAX_QUOTE else f"{line[:_MAX_QUOTE]}…"
