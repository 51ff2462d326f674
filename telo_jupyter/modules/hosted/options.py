"""The names of a model's options."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from pydantic.alias_generators import to_camel

from telo_jupyter.errors import InvokeError

#: Those of the vendors, then of llama.cpp, vLLM, Ollama and gateways. A server may have others.
_KNOWN = frozenset(
    """
    audio cache_control container context_management frequency_penalty include inference_geo
    instructions logit_bias logprobs max_completion_tokens max_output_tokens max_tokens
    max_tool_calls metadata modalities n output_config parallel_tool_calls prediction
    presence_penalty prompt_cache_key prompt_cache_options prompt_cache_retention reasoning
    reasoning_effort response_format safety_identifier seed service_tier speed stop stop_sequences
    store stream stream_options temperature text thinking tool_choice tools top_k top_logprobs top_p
    truncation user verbosity web_search_options
    cache_prompt chat_template_kwargs enable_thinking extra_body grammar ignore_eos keep_alive
    min_p min_tokens mirostat mirostat_eta mirostat_tau model models n_predict n_probs num_predict
    plugins provider repeat_last_n repeat_penalty repetition_penalty stop_token_ids think top_a
    top_n typical_p user_id
    """.split()  # noqa: SIM905
)
#: Real options differ by as little as `min_tokens` and `max_tokens`, which score 0.8.
_CLOSE = 0.85
#: In letters of both names. `reasoning_format` and `reasoning_effort` score high, but have four.
_MAX_UNMATCHED = 3


def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def check_spelling(options: Mapping[str, Any], label: str) -> None:
    """Most servers ignore an option that they do not know, so a typo would pass unseen."""
    for name, value in options.items():
        if value is not None and (meant := _meant_by(snake_case(name))):
            spelt = meant if "_" in name else to_camel(meant)
            message = f"{label}: there is no option '{name}'. Did you mean '{spelt}'?"
            raise InvokeError("ERR_INVALID_INPUT", message)


@lru_cache(maxsize=256)
def _meant_by(name: str) -> str | None:
    if name in _KNOWN:
        return None
    letters = re.sub("[-_ ]", "", name)

    def likeness(known: str) -> float:
        if sorted(letters) == sorted(known.replace("_", "")):
            return 1.0
        ratio = SequenceMatcher(None, name, known).ratio()
        unmatched = round((1 - ratio) * (len(name) + len(known)))
        return ratio if unmatched <= _MAX_UNMATCHED else 0.0

    closest = max(sorted(_KNOWN), key=likeness)
    return closest if likeness(closest) >= _CLOSE else None
