"""What the calls used, and what that is estimated to cost."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from telo_jupyter.errors import counted
from telo_jupyter.plugin.calls.usage import NO_USAGE, Usage


@dataclass(frozen=True)
class Pricing:
    """Whose prices apply to a model. A provider's `tariff()` gives these members."""

    model: str
    #: The API's address. Where it is a known provider's, that provider's prices apply.
    address: str = ""
    #: Otherwise this vendor's, by its id in genai-prices: a proxy mostly passes them on.
    vendor: str = ""
    free: bool = False
    #: The controller turns it off for a call that the list does not cover, as at another tier.
    has_ordinary_rates: bool = True
    #: US dollars for a million tokens. Stated by the user, they go before any list.
    input_price: float | None = None
    output_price: float = 0.0
    #: Of one call's tokens in and out, those of pictures, which a list prices apart.
    image_tokens: tuple[int, int] | None = None

    @property
    def is_known(self) -> bool:
        return self.dollars(Usage(1, 1)) is not None

    @property
    def is_free(self) -> bool:
        return self.free or (self.input_price == 0 and self.output_price == 0)

    def dollars(self, usage: Usage) -> float | None:
        """For one call."""
        return _price(self, usage)


class Charges(Counter[tuple[Pricing, Usage]]):
    """Calls that reached a model. They are priced when asked, since the price list loads slowly."""

    def estimate(self) -> Estimate:
        prices = [(_price(*call), times) for call, times in list(self.items())]
        return Estimate(
            sum(dollars * times for dollars, times in prices if dollars),
            sum(times for dollars, times in prices if dollars is not None),
            sum(times for dollars, times in prices if dollars is None),
        )


@dataclass
class Totals:
    """The sum of some paid calls."""

    #: Calls that reached the service, and of those the ones whose tokens are not known.
    calls: int = 0
    uncounted_calls: int = 0
    usage: Usage = NO_USAGE
    charges: Charges = field(default_factory=Charges, repr=False)
    #: Calls that ended in an error, whether or not they are in `calls` too.
    failed_calls: int = 0
    replayed_calls: int = 0
    replayed_usage: Usage = NO_USAGE
    cached_calls: int = 0
    cached_usage: Usage = NO_USAGE
    #: What those cost when they were paid for. `None` if that is not known of each.
    cached_cost: float | None = field(default=0.0, repr=False)

    def add(self, other: Totals) -> None:
        self.calls += other.calls
        self.uncounted_calls += other.uncounted_calls
        self.usage += other.usage
        self.charges.update(other.charges)
        self.replayed_calls += other.replayed_calls
        self.replayed_usage += other.replayed_usage
        self.failed_calls += other.failed_calls
        self.cached_calls += other.cached_calls
        self.cached_usage += other.cached_usage
        ours, theirs = self.cached_cost, other.cached_cost
        self.cached_cost = None if ours is None or theirs is None else ours + theirs

    @property
    def cost(self) -> float | None:
        """Estimated US dollars, or `None` if that is not known for every call."""
        return self.charges.estimate().total

    @property
    def usage_with_reused(self) -> Usage:
        return self.usage + self.replayed_usage + self.cached_usage

    @property
    def cost_with_reused(self) -> float | None:
        """With what the cached answers once cost. A recording does not keep that."""
        paid = self.charges.estimate()
        if paid.unpriced_calls or self.replayed_calls or self.cached_cost is None:
            return None
        return paid.dollars + self.cached_cost


@dataclass(frozen=True)
class Estimate:
    #: For the calls that have a price.
    dollars: float = 0.0
    priced_calls: int = 0
    unpriced_calls: int = 0

    @property
    def total(self) -> float | None:
        """`None` if no call was made, or any has no price."""
        return self.dollars if self.priced_calls and not self.unpriced_calls else None

    def __add__(self, other: Estimate) -> Estimate:
        return Estimate(
            self.dollars + other.dollars,
            self.priced_calls + other.priced_calls,
            self.unpriced_calls + other.unpriced_calls,
        )

    def __str__(self) -> str:
        """Nothing if no call was made. What is unknown never reads as zero."""
        if not self.dollars:
            if self.unpriced_calls:
                return "price unknown"
            return "free" if self.priced_calls else ""
        places = 2 if self.dollars >= 0.1 else 4
        known = "under $0.0001" if self.dollars < 0.0001 else f"about ${self.dollars:,.{places}f}"
        calls = counted(self.unpriced_calls, "call")
        return f"{known}, and {calls} of unknown price" if self.unpriced_calls else known


@lru_cache(maxsize=4096)
def _price(pricing: Pricing, usage: Usage) -> float | None:
    if pricing.is_free:
        return 0.0
    if usage.prompt_tokens is None:
        return None
    if pricing.input_price is not None:
        written = (usage.completion_tokens or 0) * pricing.output_price
        return (usage.prompt_tokens * pricing.input_price + written) / 1_000_000
    if not (pricing.address or pricing.vendor):
        return None
    if not pricing.has_ordinary_rates or not (provider := _provider_of(pricing)):
        return None
    import genai_prices

    counts: Any = {
        "input_tokens": usage.prompt_tokens,
        "output_tokens": usage.completion_tokens,
        "cache_read_tokens": usage.cached_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
    }
    if pricing.image_tokens:
        counts["input_image_tokens"], counts["output_image_tokens"] = pricing.image_tokens
    try:
        tokens = genai_prices.Usage(**{name: n for name, n in counts.items() if n is not None})
        return float(
            genai_prices.calc_price(tokens, pricing.model, provider_id=provider).total_price
        )
    except ValueError:  # Counts that contradict each other.
        return None


@lru_cache(maxsize=256)
def _provider_of(pricing: Pricing) -> str:
    """From the list that genai-prices ships with. Nothing is fetched."""
    from genai_prices.data_snapshot import get_snapshot

    prices = get_snapshot()
    try:
        vendor = prices.find_provider(None, None, pricing.address).id
    except LookupError:
        vendor = pricing.vendor
    try:
        return vendor and prices.find_provider_model(pricing.model, None, vendor, None)[0].id
    except LookupError:
        return ""
