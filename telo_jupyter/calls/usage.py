"""The layer that counts calls and tokens."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass

from telo_jupyter.calls.rows import current_row
from telo_jupyter.errors import REQUEST_WAS_SENT, TeloError
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import Call, Parts
from telo_jupyter.plugin.cost import Totals
from telo_jupyter.plugin.usage import Usage


@dataclass(kw_only=True)
class ModelUsage(Totals):
    """One line of `%telo usage`."""

    resource: str
    model: str


class UsageCounter:
    def __init__(self) -> None:
        self.by_model: dict[tuple[str, str], ModelUsage] = {}

    async def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        row = current_row.get()
        last: Json | None = None
        broke_off = False
        try:
            async with aclosing(send()) as parts:
                async for last in parts:
                    yield last
        except TeloError as error:
            broke_off = error.code in ("ERR_STREAM_CUT", "ERR_TIMEOUT")
            raise
        except asyncio.CancelledError as stop:
            broke_off = REQUEST_WAS_SENT in getattr(stop, "__notes__", ())
            raise
        finally:
            # An answer that was cut off is paid for too, though nobody says how much.
            if last is not None or broke_off:
                _count(call, Usage() if last is None else call.usage(last))
                self._line_of(call).add(call.totals)
                if row:
                    row.count(call.totals)

    def _line_of(self, call: Call) -> ModelUsage:
        key = call.instance.name, call.model
        if key not in self.by_model:
            self.by_model[key] = ModelUsage(resource=key[0], model=key[1])
        return self.by_model[key]


def _count(call: Call, usage: Usage) -> None:
    totals = call.totals
    if call.pricing is None:
        totals.replayed_calls, totals.replayed_usage = 1, usage
    else:
        totals.calls, totals.usage = 1, usage
        totals.uncounted_calls = 1 if usage.total_tokens is None else 0
        totals.charges[call.pricing, usage] = 1
