"""What the calls used, and what that is estimated to cost."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from telo_jupyter.modules.ai.result import Usage


@dataclass(frozen=True)
class Tariff:
    """Whose prices apply to a model. A provider's `tariff()` gives these members."""

    model: str
    #: The API's address. Where it is a known provider's, that provider's prices apply.
    address: str = ""
    #: Otherwise this vendor's, by its id in genai-prices: a proxy mostly passes them on.
    vendor: str = ""
    free: bool = False


class Bill(Counter[tuple[Tariff, "Usage"]]):
    """Calls that reached a model. They are priced when asked, since the price list loads slowly."""

    def estimate(self) -> Estimate:
        prices = [(_price(*call), times) for call, times in list(self.items())]
        return Estimate(
            sum(dollars * times for dollars, times in prices if dollars),
            sum(times for dollars, times in prices if dollars is not None),
            sum(times for dollars, times in prices if dollars is None),
        )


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
            return "price unknown" if self.unpriced_calls else "free" * bool(self.priced_calls)
        places = 2 if self.dollars >= 0.1 else 4
        known = "under $0.0001" if self.dollars < 0.0001 else f"about ${self.dollars:,.{places}f}"
        calls = f"{self.unpriced_calls:,} call{'s' * (self.unpriced_calls > 1)}"
        return f"{known}, and {calls} of unknown price" if self.unpriced_calls else known


@lru_cache(maxsize=4096)
def _price(tariff: Tariff, usage: Usage) -> float | None:
    if tariff.free:
        return 0.0
    if usage.prompt_tokens is None or not (tariff.address or tariff.vendor):
        return None
    if not (provider := _provider_of(tariff)):
        return None
    import genai_prices

    counts: Any = {
        "input_tokens": usage.prompt_tokens,
        "output_tokens": usage.completion_tokens,
        "cache_read_tokens": usage.cached_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
    }
    try:
        tokens = genai_prices.Usage(**{name: n for name, n in counts.items() if n is not None})
        return float(
            genai_prices.calc_price(tokens, tariff.model, provider_id=provider).total_price
        )
    except ValueError:  # Counts that contradict each other.
        return None


@lru_cache(maxsize=256)
def _provider_of(tariff: Tariff) -> str:
    """From the list that genai-prices ships with. Nothing is fetched."""
    from genai_prices.data_snapshot import get_snapshot

    prices = get_snapshot()
    try:
        vendor = prices.find_provider(None, None, tariff.address).id
    except LookupError:
        vendor = tariff.vendor
    try:
        return vendor and prices.find_provider_model(tariff.model, None, vendor, None)[0].id
    except LookupError:
        return ""
