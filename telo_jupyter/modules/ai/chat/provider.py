"""A provider's answer as checked stream parts, whichever of `invoke` and `stream` it has."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.chat.parts import DELTA_MEMBERS, parts_of
from telo_jupyter.modules.ai.content.pdf import has_files
from telo_jupyter.plugin import Controller, Instance, Json
from telo_jupyter.plugin.secrets import DeltaMask, is_distinctive, mask_values, maskable, tokens_in

# A provider that never waits would otherwise keep the loop to itself, and could not be stopped.
_PARTS_BETWEEN_PAUSES = 256


async def provider_parts(
    provider: Instance, request: Json, streaming: bool
) -> AsyncGenerator[Json, None]:
    """Deltas and tool calls, then one `finish` or `error` part. No secret is in them."""
    can_invoke, can_stream = (
        await provider.has(Controller.invoke),
        await provider.has(Controller.stream),
    )
    if not (can_invoke or can_stream):
        message = f"{provider.label} is a model, so it needs invoke(input) or stream(input)."
        raise InvokeError("ERR_INVALID_REFERENCE", message)
    if can_stream and (streaming or not can_invoke):
        async with aclosing(_streamed(provider, request)) as parts:
            async for part in parts:
                yield part
        return
    reply = await provider.call(Controller.invoke, request)
    shapes.check_output(shapes.Reply, reply, provider.label, "its reply")
    secrets = _secrets_seen(provider, request)
    for part in parts_of(reply):
        yield _masked(part, secrets)


async def _streamed(provider: Instance, request: Json) -> AsyncGenerator[Json, None]:
    masks = {kind: DeltaMask() for kind in DELTA_MEMBERS}
    last: Json | None = None
    failure: TeloError | None = None
    secrets: list[str] = []
    count = 0

    def held_back() -> list[Json]:
        return [{"type": k, "delta": delta} for k, mask in masks.items() for delta in mask.flush()]

    try:
        async with aclosing(provider.iterate(Controller.stream, request)) as parts:
            async for part in parts:
                if last is not None:
                    raise shapes.violation(provider.label, f"a part came after '{last['type']}'")
                if not _is_delta(part):
                    shapes.check_output(shapes.StreamPart, part, provider.label, "a stream part")
                if count == 0:  # Only now has it read its key.
                    secrets = _secrets_seen(provider, request)
                if part["type"] in masks:
                    for delta in masks[part["type"]].feed(part["delta"], secrets):
                        yield {"type": part["type"], "delta": delta}
                elif part["type"] == "tool-call":
                    for held in [*held_back(), _masked(part, secrets)]:
                        yield held
                elif part["type"] == "error":
                    last = _masked(part, maskable(provider.protected()))
                else:
                    last = _masked(part, secrets)
                if (count := count + 1) % _PARTS_BETWEEN_PAUSES == 0:
                    await asyncio.sleep(0)
    except TeloError as error:
        failure = error
    for held in held_back():
        yield held
    if failure or last is None:
        raise failure or shapes.violation(provider.label, "its stream ended with no 'finish' part")
    yield last


def _secrets_seen(provider: Instance, request: Json) -> list[str]:
    """A secret may be an ordinary word, and a model that never saw it uses it only as a word."""
    known = maskable(provider.protected())
    if not known:
        return []
    if any(map(has_files, request["messages"])):
        return known  # A PDF's data does not show which of them it holds.
    given = provider.given()
    seen = set(provider.secrets_in([request, given]))
    # A choice that a schema offers must come back as it is written there.
    if seen and (offered := provider.secrets_in([request.get("schema"), request.get("tools")])):
        own = provider.secrets_in(given)
        seen -= {word for word in offered if not is_distinctive(word) and word not in own}
    # No model writes a token by chance. A provider's own code may have read it from anywhere.
    return [secret for secret in known if secret in seen or tokens_in(secret)]


def _is_delta(part: object) -> bool:
    return (
        type(part) is dict
        and len(part) == 2
        and part.get("type") in ("text-delta", "reasoning-delta")
        and type(part.get("delta")) is str
    )


def _masked(part: Json, secrets: list[str]) -> Json:
    # A secret may be an ordinary word, and Telo's own words must stay what they are.
    fixed = {key: part[key] for key in ("type", "finishReason") if key in part}
    return {**mask_values(part, secrets), **fixed}
