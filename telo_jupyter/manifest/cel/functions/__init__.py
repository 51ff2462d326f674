"""Every function, by name. `f(x, y)` and `x.f(y)` are the same call."""

from telo_jupyter.manifest.cel.functions import (
    collections,
    conversions,
    encoding,
    strings,
    times,
)
from telo_jupyter.manifest.cel.functions.signature import Function

FUNCTIONS = {
    function.name: function
    for group in (collections, conversions, encoding, strings, times)
    for function in (Function(*entry) for entry in group.TABLE.items())
}
