"""Options as all protocols take them, under the names of the Messages API."""

from typing import Any

from telo_jupyter.modules.hosted.request import CHAT_OPTIONS, Request
from telo_jupyter.modules.hosted.tolerant import as_count, as_map
from telo_jupyter.plugin import Json

#: The API needs a limit. A thinking budget comes on top of this one.
DEFAULT_MAX_TOKENS = 16_384
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_PROTOCOL = "Anthropic's API"
#: By the setting that a model does not take, what its refusal says.
THINKING_REFUSALS = {
    "thinking.disabled": r"(?i)thinking.{0,20}disabled|type.{0,6}disabled",
    "thinking.display": r"thinking.{0,20}display",
}


def translated_options(request: Request) -> Json:
    options = request.options_without((*CHAT_OPTIONS, "logprobs", "verbosity"), _PROTOCOL)
    budget = as_count(as_map(options.get("thinking")).get("budget_tokens")) or 0
    options.setdefault("max_tokens", DEFAULT_MAX_TOKENS + budget)
    if (stop := options.pop("stop", None)) is not None:
        options["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if (user := options.pop("user", None)) is not None:
        options["metadata"] = {**as_map(options.get("metadata")), "user_id": user}
    _set_effort(options, request)
    _fit_thinking(options, request.refused)
    _set_tool_choice(options, request)
    return options


def set_output(body: Json, name: str, value: Any) -> None:
    body["output_config"] = {**as_map(body.get("output_config")), name: value}


def schema_in(response_format: Any, request: Request) -> Json | None:
    """The schema that the option `responseFormat` asks for, if it asks for one."""
    if response_format in (None, {"type": "text"}):
        return None
    form = as_map(response_format)
    if schema := as_map(as_map(form.get("json_schema", form)).get("schema")):
        return schema
    problem = f"{_PROTOCOL} takes a 'responseFormat' only with a schema in it."
    raise request.invalid(f"{problem}\nGive the call a schema instead.")


def _set_effort(options: Json, request: Request) -> None:
    effort = options.pop("reasoning_effort", None)
    if effort == "none":
        options.setdefault("thinking", {"type": "disabled"})
    elif effort in _EFFORTS:
        options.setdefault("thinking", {"type": "adaptive"})
        set_output(options, "effort", effort)
    elif effort is not None:
        fix = f"Use one of none, {', '.join(_EFFORTS)}."
        raise request.invalid(f"{_PROTOCOL} has no reasoningEffort '{effort}'.\n{fix}")


def _fit_thinking(options: Json, refused: set[str]) -> None:
    thinking = as_map(options.get("thinking"))
    if thinking.get("type") == "disabled" and "thinking.disabled" in refused:
        # This model always thinks, so it is asked to think as little as it can.
        del options["thinking"]
        options["output_config"] = {"effort": "low", **as_map(options.get("output_config"))}
    elif thinking.get("type") == "adaptive" and "thinking.display" not in refused:
        # Without this, current models send their thinking with no text.
        options["thinking"] = {"display": "summarized", **thinking}


def _set_tool_choice(options: Json, request: Request) -> None:
    choice = options.get("tool_choice")
    if chosen := request.chosen_tool(choice):
        options["tool_choice"] = choice = {"type": "tool", "name": chosen}
    elif isinstance(choice, str):
        options["tool_choice"] = choice = {"type": "any" if choice == "required" else choice}
    is_serial = options.pop("parallel_tool_calls", None) is False
    if is_serial and request.tools and choice != {"type": "none"}:
        serial = {"disable_parallel_tool_use": True}
        options["tool_choice"] = {"type": "auto", **as_map(choice), **serial}
