"""The layer that finds out whose prices apply to a call."""

from collections.abc import Callable
from contextlib import aclosing

from telo_jupyter.plugin.calls import Call, Parts
from telo_jupyter.plugin.calls.cost import Pricing


class Prices:
    async def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        call.pricing = Pricing(**{"model": call.model, **await call.tariff()})
        async with aclosing(send()) as parts:
            async for part in parts:
                yield part
