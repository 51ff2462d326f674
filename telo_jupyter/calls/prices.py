"""The layer that finds out whose prices apply to a call."""

from collections.abc import Callable
from contextlib import aclosing
from dataclasses import fields

from telo_jupyter.errors import InvokeError
from telo_jupyter.plugin.calls import Call, Parts
from telo_jupyter.plugin.calls.cost import Pricing

_MEMBERS = [member.name for member in fields(Pricing)]


class Prices:
    async def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        tariff = await call.tariff()
        if not (isinstance(tariff, dict) and tariff.keys() <= set(_MEMBERS)):
            raise InvokeError(
                "ERR_CONTRACT_VIOLATION",
                f"{call.instance.label}: its tariff must be a dict with no members but "
                f"{', '.join(_MEMBERS)}.",
            )
        call.pricing = Pricing(**{"model": call.model, **tariff})
        async with aclosing(send()) as parts:
            async for part in parts:
                yield part
