"""The one way for a paid call: through these layers, in this order, and then to its controller."""

from collections.abc import Callable, Sequence
from typing import Protocol

from telo_jupyter.calls.cache import Cache
from telo_jupyter.calls.limits.layer import RateLimits
from telo_jupyter.calls.merging import Merging
from telo_jupyter.calls.prices import Prices
from telo_jupyter.calls.recording.layer import Recording
from telo_jupyter.calls.retries import Retries
from telo_jupyter.calls.samples import Samples
from telo_jupyter.calls.tracing import ItemTracing, Tracing
from telo_jupyter.calls.usage import UsageCounter
from telo_jupyter.plugin.calls import Call, Parts


class Layer(Protocol):
    """An application makes one of each, with no arguments, so a layer may keep state."""

    def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        """The answer's parts. `send()` hands the call to the next layer."""


LAYERS: Sequence[type[Layer]] = (
    Tracing,
    UsageCounter,  # Outside the stores, so that it counts reused answers too.
    Samples,
    Recording,
    Cache,
    Merging,  # Inside the cache, so that each item is kept by itself.
    ItemTracing,
    Prices,  # From here on the call is paid for.
    Retries,
    RateLimits,  # Inside the retries, so that each attempt waits its turn.
)


def send(call: Call, position: int = 0) -> Parts:
    if position == len(LAYERS):
        return call.send()
    layer = call.instance.shared(LAYERS[position])
    return layer.handle(call, lambda: send(call, position + 1))
