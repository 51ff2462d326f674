"""A provider's answer as checked stream parts, whichever of `invoke` and `stream` it has."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.chat.confidence import with_scores
from telo_jupyter.modules.ai.content.pdf import has_files
from telo_jupyter.modules.ai.parts import DELTA_MEMBERS, parts_of
from telo_jupyter.modules.ai.reading.normalising import normalised
from telo_jupyter.plugin import Controller, Instance, Json
from telo_jupyter.plugin.calls import current_call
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
    source = _streamed if can_stream and (streaming or not can_invoke) else _invoked
    masks = {kind: DeltaMask() for kind in DELTA_MEMBERS}
    secrets: list[str] | None = None

    def held_back() -> list[Json]:
        return [{"type": k, "delta": delta} for k, mask in masks.items() for delta in mask.flush()]

    def masked_deltas(part: Json, secrets: list[str]) -> list[Json]:
        kind = part["type"]
        return [{"type": kind, "delta": each} for each in masks[kind].feed(part["delta"], secrets)]

    parts = normalised(source(provider, request), request)
    if request.get("confidence") and "schema" in request:
        layers = (request.get("options"), (await provider.settings()).get("options"))
        are_wanted = any(isinstance(each, dict) and each.get("logprobs") for each in layers)
        parts = with_scores(parts, request["schema"], are_wanted)
    try:
        async with aclosing(parts):
            async for part in parts:
                if secrets is None:  # Only now has it read its key.
                    secrets = _secrets_seen(provider, request)
                if part["type"] in masks:
                    for delta in masked_deltas(part, secrets):
                        yield delta
                    continue
                hidden = maskable(provider.protected()) if part["type"] == "error" else secrets
                for held in [*held_back(), _masked(part, hidden)]:
                    yield held
    except asyncio.CancelledError:
        if (call := current_call.get()) and call.held_back:
            seen = _secrets_seen(provider, request)
            call.held_back = [each for part in call.held_back for each in masked_deltas(part, seen)]
        raise
    except TeloError:
        for held in held_back():
            yield held
        raise


async def _invoked(provider: Instance, request: Json) -> AsyncGenerator[Json, None]:
    reply = await provider.call(Controller.invoke, request)
    shapes.check_output(shapes.Reply, reply, provider.label, "its reply")
    for part in parts_of(reply):
        yield part


async def _streamed(provider: Instance, request: Json) -> AsyncGenerator[Json, None]:
    last: Json | None = None
    count = 0
    async with aclosing(provider.iterate(Controller.stream, request)) as parts:
        async for part in parts:
            if last is not None:
                raise shapes.violation(provider.label, f"a part came after '{last['type']}'")
            if not _is_delta(part):
                shapes.check_output(shapes.StreamPart, part, provider.label, "a stream part")
            if part["type"] in ("finish", "error"):
                last = part
            else:
                yield part
            if (count := count + 1) % _PARTS_BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)
    if last is None:
        raise shapes.violation(provider.label, "its stream ended with no 'finish' part")
    yield last


def _secrets_seen(provider: Instance, request: Json) -> list[str]:
    """A secret may be an ordinary word, and a model that never saw it uses it only as a word."""
    known = maskable(provider.protected())
    if not known:
        return []
    given = provider.given()
    seen = set(provider.secrets_in([request, given]))
    # A choice that a schema offers must come back as it is written there.
    if seen and (offered := provider.secrets_in([request.get("schema"), request.get("tools")])):
        own = provider.secrets_in(given)
        seen -= {word for word in offered if not is_distinctive(word) and word not in own}
    if any(map(has_files, request["messages"])):
        seen.update(filter(is_distinctive, known))  # A PDF's data does not show which it holds.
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
    fixed: Json = {key: part[key] for key in ("type", "finishReason") if key in part}
    if secrets and "logprobs" in part:
        part = {**part, "logprobs": _masked_tokens(part["logprobs"], secrets)}
    if "otherChoices" in part:
        fixed["otherChoices"] = [_masked(choice, secrets) for choice in part["otherChoices"]]
    return {**mask_values(part, secrets), **fixed}


def _masked_tokens(tokens: list[Json], secrets: list[str]) -> list[Json]:
    """Tokens that spell a secret between them become one, which has no alternatives."""
    text = "".join(token["token"] for token in tokens)
    # The places between two characters of a secret.
    inside = {
        place
        for secret in secrets
        for found in re.finditer(re.escape(secret), text)
        for place in range(found.start() + 1, found.end())
    }
    merged: list[Json] = []
    position = 0
    for token in tokens:
        if position in inside:
            last = merged.pop()
            logprob = last["logprob"] + token["logprob"]
            merged.append({"token": last["token"] + token["token"], "logprob": logprob, "top": []})
        else:
            merged.append(token)
        position += len(token["token"])
    return merged
