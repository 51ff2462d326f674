"""The layer that finds out whose prices apply to a call, and refuses one past a `maxCost`."""

from collections.abc import Callable
from contextlib import aclosing
from dataclasses import fields

from telo_jupyter.errors import InvokeError
from telo_jupyter.plugin.calls import Call, Parts
from telo_jupyter.plugin.calls.budget import budgets, require_money_left, unknown_price
from telo_jupyter.plugin.calls.cost import Pricing

_MEMBERS = [member.name for member in fields(Pricing)]


class Prices:
    async def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        tariff = await call.tariff()
        pricing = pricing_from(tariff, call.model, call.instance.label)
        if budgets.get():
            require_money_left()
            # One with no tariff may only pass calls on, which are checked in their turn.
            if tariff and not pricing.is_known:
                raise unknown_price(call.instance.label, pricing.model)
        call.pricing = pricing
        async with aclosing(send()) as parts:
            async for part in parts:
                yield part


def pricing_from(tariff: object, model: str, label: str) -> Pricing:
    if not (isinstance(tariff, dict) and tariff.keys() <= set(_MEMBERS)):
        raise InvokeError(
            "ERR_CONTRACT_VIOLATION",
            f"{label}: its tariff must be a dict with no members but {', '.join(_MEMBERS)}.",
        )
    return Pricing(**{"model": model, **tariff})
