"""The prices of the models that a resource may call, before it calls any."""

from contextlib import AbstractContextManager

from telo_jupyter.calls.prices import pricing_from
from telo_jupyter.errors import TeloError
from telo_jupyter.modules.ai.chat.model import Model
from telo_jupyter.plugin import Instance, Resource
from telo_jupyter.plugin.calls import PaidResource, key_prompt_preface, model_name
from telo_jupyter.plugin.calls.budget import unknown_price
from telo_jupyter.plugin.calls.cost import Pricing
from telo_jupyter.plugin.system.context_variables import set_within


async def require_prices(resource: Resource) -> bool:
    """Refuse a `maxCost` that could not be kept. Gives whether all of its models are free."""
    pricings = await pricings_of(resource)
    for instance, pricing in pricings.items():
        if not pricing.is_known:
            raise unknown_price(instance.label, pricing.model)
    return bool(pricings) and all(pricing.is_free for pricing in pricings.values())


async def pricings_of(resource: Resource) -> dict[Instance, Pricing]:
    """Its own, and those of all that it refers to, in the order in which they are declared."""
    instance, found = resource.instance, dict[Instance, Pricing]()
    for other in instance.referred():
        found |= await pricings_of(other)
    try:
        with unasked_for_keys():
            tariff = await instance.tariff()
        if tariff is None and (found or not isinstance(resource, Model | PaidResource)):
            return found  # It only passes calls on.
        model = model_name(instance, await instance.settings())
    except TeloError:
        return found  # Its first call says what is wrong, and is checked too.
    return {instance: pricing_from({} if tariff is None else tariff, model, instance.label)} | found


def unasked_for_keys() -> AbstractContextManager[None]:
    """A key that is missing is an error here, and no question."""
    return set_within(key_prompt_preface, None)
