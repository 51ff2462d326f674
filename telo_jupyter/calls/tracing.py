"""The layer that gives each call an OpenTelemetry span."""

import re
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from urllib.parse import urlsplit

from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import Call, Parts
from telo_jupyter.plugin.calls.items import ItemCall
from telo_jupyter.plugin.calls.spans import Span, is_tracing


class Tracing:
    def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        return _traced(call, send) if is_tracing() and not isinstance(call, ItemCall) else send()


class ItemTracing:
    """Items get a span for each request that they share. One for each would swamp a trace."""

    def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        return _traced(call, send) if isinstance(call, ItemCall) and is_tracing() else send()


async def _traced(call: Call, send: Callable[[], Parts]) -> Parts:
    instance, started = call.instance, time.monotonic()
    known = {
        "gen_ai.provider.name": _provider(call.settings["kind"]),
        "gen_ai.request.model": call.model,
        "gen_ai.request.stream": call.streaming or None,
        "telo.resource": instance.name,
        "telo.items": len(call.items) if isinstance(call, ItemCall) else None,
    }
    seen: list[Json] = []
    with Span(call.operation, call.model, known, instance.protected, is_client=True) as span:
        try:
            async with aclosing(span.around(send())) as parts:
                async for part in parts:
                    if call.streaming and not seen:
                        waited = time.monotonic() - started
                        span.set({"gen_ai.response.time_to_first_chunk": waited})
                    seen.append(part)
                    if call.is_failure(part):
                        error = part.get("error", {})
                        span.fail(error.get("code", "ERR_PROVIDER"), error.get("message", ""))
                    yield part
        finally:
            span.set({"telo.source": call.source, **_server(call), **_tokens(call, seen)})
            # Only now has the model read its key, which is to be masked.
            call.describe(span, seen)


def _provider(kind: str) -> str:
    """The last word of the kind's module: `AiOpenai.OpenaiModel` gives `openai`."""
    return re.split(r"(?=[A-Z])", kind.partition(".")[0])[-1].lower()


def _server(call: Call) -> Json:
    url = call.settings.get("baseUrl") or (call.pricing and call.pricing.address)
    if isinstance(url, str):
        # With a secret masked in it, it may be no address.
        with suppress(ValueError):
            address = urlsplit(url)
            port = address.port or {"http": 80, "https": 443}.get(address.scheme)
            return {"server.address": address.hostname, "server.port": port}
    return {}


def _tokens(call: Call, seen: list[Json]) -> Json:
    """Those that were paid for, so that a sum over all spans counts each token once."""
    if call.has_inner_calls:
        return {}
    # An item's totals are filled in further out.
    usage = call.usage(seen[-1]) if seen and isinstance(call, ItemCall) else call.totals.usage
    return {
        "gen_ai.usage.input_tokens": usage.prompt_tokens,
        "gen_ai.usage.output_tokens": usage.completion_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
    }
