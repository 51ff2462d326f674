"""The layer that counts calls and tokens."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass

from telo_jupyter.calls.rows import current_row
from telo_jupyter.errors import REQUEST_WAS_SENT, TeloError
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import Call, Parts, current_call
from telo_jupyter.plugin.calls.budget import ERR_MAX_COST, budgets
from telo_jupyter.plugin.calls.cost import Pricing, Totals
from telo_jupyter.plugin.calls.usage import Usage


@dataclass(kw_only=True)
class ModelUsage(Totals):
    """One line of `%telo usage`."""

    resource: str
    model: str


class UsageCounter:
    def __init__(self) -> None:
        self.by_model: dict[tuple[str, str], ModelUsage] = {}

    async def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        row, outer = current_row.get(), current_call.get()
        if outer:
            outer.has_inner_calls = True
        last: Json | None = None
        broke_off = has_failed = False
        try:
            async with aclosing(send()) as parts:
                while (part := await _next_part(call, parts)) is not None:
                    last = part
                    has_failed = call.is_failure(part)
                    yield part
        except TeloError as error:
            has_failed, broke_off = True, error.code in ("ERR_STREAM_CUT", "ERR_TIMEOUT")
            if row and error.code == ERR_MAX_COST:
                row.note_refusal(is_replayed=call.source == "recording")
            raise
        except asyncio.CancelledError as stop:
            broke_off = REQUEST_WAS_SENT in getattr(stop, "__notes__", ())
            raise
        finally:
            # An answer that was cut off is paid for too, though nobody says how much.
            usage = call.usage(last) if last is not None else Usage() if broke_off else None
            spent = [_totals(call, each, has_failed=False) for each in call.unreported]
            call.unreported.clear()
            for totals in filter(None, [*spent, _totals(call, usage, has_failed)]):
                call.totals.add(totals)
                self._line_of(call).add(totals)
                if row:
                    row.count(totals)
                for budget in budgets.get():
                    is_whole = last is not None and call.is_last(last) and not has_failed
                    budget.count(totals.charges.estimate(), call.instance.label, is_whole=is_whole)
            if outer:
                outer.totals.add(call.totals)

    def _line_of(self, call: Call) -> ModelUsage:
        key = call.instance.name, call.answered_by or call.model
        if key not in self.by_model:
            self.by_model[key] = ModelUsage(resource=key[0], model=key[1])
        return self.by_model[key]


async def _next_part(call: Call, parts: Parts) -> Json | None:
    """The call is current only while its controller works, and not while its reader does."""
    token = current_call.set(call)
    try:
        return await anext(parts, None)
    finally:
        current_call.reset(token)


def _totals(call: Call, usage: Usage | None, has_failed: bool) -> Totals | None:
    """`usage` is `None` if the service did no work for the call."""
    if call.source == "recording":
        return Totals(replayed_calls=1, replayed_usage=usage or Usage())
    if call.source == "cache":
        return Totals(cached_calls=1, cached_usage=usage or Usage(), cached_cost=call.stored_cost)
    if call.pricing is None or (usage is None and not has_failed):
        return None
    if call.has_inner_calls and call.pricing == Pricing(call.model):
        return None  # With no price of its own, it only passes on calls that are counted already.
    totals = Totals(failed_calls=1 if has_failed else 0)
    if usage is not None:
        totals.calls, totals.usage = 1, usage
        totals.uncounted_calls = 1 if usage.total_tokens is None else 0
        totals.charges[call.pricing, usage] = 1
    return totals
