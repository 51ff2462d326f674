"""The layer that answers a batch's calls from the cache, and stores each answer as it comes."""

from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from telo_jupyter.calls.cache_store import CacheStore
from telo_jupyter.calls.keys import key_of
from telo_jupyter.calls.limits.waiting import wait
from telo_jupyter.calls.recording.layer import Recording
from telo_jupyter.calls.rows import BatchRow, current_row
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import Call, Parts

FINISHED = "rowFinished"
_POLL_SECONDS = 0.05


class Cache:
    def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        row = current_row.get()
        if row and row.batch.cache and call.instance.has_fixed_code:
            return _answer(row.batch.cache, row, call, send)
        return send()


async def stored_entry(row: BatchRow, call: Call) -> Json | None:
    """What the cache would answer from. It claims nothing."""
    store = row.batch.cache
    if store and not row.batch.fresh and call.instance.has_fixed_code:
        return store.get(await _digest(store, row, call))
    return None


async def mark_finished(row: BatchRow) -> None:
    """In its first answer, for an estimate, which cannot tell what a row's later calls are."""
    if (store := row.batch.cache) and row.calls:
        digest = await _digest(store, row, row.calls[0])
        if (entry := store.get(digest)) and FINISHED not in entry:
            store.put(digest, entry | {FINISHED: True})


async def _answer(store: CacheStore, row: BatchRow, call: Call, send: Callable[[], Parts]) -> Parts:
    digest = await _digest(store, row, call)
    call.on_discard.append(lambda _: store.forget(digest))
    if not row.batch.fresh and (stored := await _stored_or_claimed(store, call, digest)):
        call.source = "cache"
        for part in stored:
            yield part
        return
    seen: list[Json] = []
    try:
        async with aclosing(send()) as parts:
            async for part in parts:
                seen.append(part)
                if call.is_last(part) and not call.is_failure(part) and await _is_known(call):
                    store.put(digest, entry := call.to_entry(seen) | {"cost": _cost_of(call, part)})
                    await _keep_for_the_plainer(store, row, call, entry)
                yield part
    finally:
        store.release(digest)


async def _keep_for_the_plainer(store: CacheStore, row: BatchRow, call: Call, entry: Json) -> None:
    """So that a batch with no confidence does not pay for what one with it was told."""
    if not (row.plainer_key and call.key in row.asked and (plainer := call.plainer())):
        return
    plainer.key = call.instance.shared(Recording).key_of(plainer)
    digest = await _digest(store, replace(row, key=row.plainer_key), plainer)
    if row.batch.fresh or store.get(digest) is None:
        store.put(digest, entry)
        call.on_discard.append(lambda _: store.forget(digest))


def _cost_of(call: Call, last: Json) -> float | None:
    """Kept with the answer, whose usage does not tell which of several models were paid."""
    if call.has_inner_calls:
        return call.totals.cost_with_reused
    return call.pricing.dollars(call.usage(last)) if call.pricing else None


async def _is_known(call: Call) -> bool:
    """Inner calls are cached one by one. Only a version can speak for them all."""
    return not call.has_inner_calls or bool(await call.version())


async def _digest(store: CacheStore, row: BatchRow, call: Call) -> str:
    """Stored in every cache of format 1, so it must never change."""
    # Unlike a recording, the cache never leaves this machine, so it can be stricter. A header may
    # send a request to another model.
    route = [await call.address(), await call.version(), call.settings.get("headers")]
    if call.has_one_answer:
        return key_of([call.key, route])
    opening = call.key if call.stands_alone else row.key
    return key_of([opening, call.key, call.number, store.repeat, route])


async def _stored_or_claimed(store: CacheStore, call: Call, digest: str) -> list[Json] | None:
    """The stored answer, or `None` once the request is ours. Another kernel may be asking it."""
    while True:
        if (entry := store.get(digest)) is not None:
            with suppress(ValueError):
                parts, call.stored_cost = call.from_entry(entry), entry.get("cost")
                return parts
            store.forget(digest)
        if store.claim(digest):
            return None
        await wait(call, _POLL_SECONDS, "Another kernel is asking")
