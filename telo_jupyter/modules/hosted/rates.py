"""Whether a request is billed by its tokens, at the model's ordinary rates."""

from telo_jupyter.modules.hosted.tolerant import as_map, as_maps
from telo_jupyter.plugin import Json

#: By a setting that a request asks for or a response reports, its values at the ordinary rates.
_ORDINARY = {
    "service_tier": ("auto", "default", "standard", "standard_only", "on_demand"),
    "speed": ("standard",),
    "inference_geo": ("global", "not_available"),
}
#: These turn on work that is billed by the use.
_PAID_EXTRAS = ("web_search_options", "plugins", "search_parameters")
_TOKEN_DETAILS = ("prompt_tokens_details", "completion_tokens_details")


def has_ordinary_rates(options: Json, served: Json) -> bool:
    """`served` is what the response said of itself, with the members of its usage."""
    for name, ordinary in _ORDINARY.items():
        if (value := served.get(name) or options.get(name)) and value not in ordinary:
            return False
    if "cache_creation" in served:
        caches_for_an_hour = as_map(served["cache_creation"]).get("ephemeral_1h_input_tokens")
    else:
        asks_for_an_hour = as_map(options.get("cache_control")).get("ttl") == "1h"
        caches_for_an_hour = asks_for_an_hour and served.get("cache_creation_input_tokens")
    return not (
        caches_for_an_hour
        or any(as_map(served.get("server_tool_use")).values())
        or any(tool.get("type") != "function" for tool in as_maps(options.get("tools")))
        or any(options.get(name) is not None for name in _PAID_EXTRAS)
        or any(as_map(served.get(name)).get("audio_tokens") for name in _TOKEN_DETAILS)
    )
