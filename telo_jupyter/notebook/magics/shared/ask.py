"""One question and its answer: what `%ai_text`, `%ai_stream` and `%ai_agent` share."""

import re
from functools import partial
from typing import Any

from IPython.display import display

from telo_jupyter.api.chat import ChatRun, as_chat_resource
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.modules.ai.prompt.kind import PromptResource
from telo_jupyter.modules.ai.result import Result, Step
from telo_jupyter.modules.ai.session import calling, calling_with
from telo_jupyter.notebook import latest
from telo_jupyter.notebook.magics.context import MagicContext, Output, warn
from telo_jupyter.notebook.magics.shared import new_cell
from telo_jupyter.notebook.magics.shared.encoded import show_encoded
from telo_jupyter.notebook.magics.shared.named_inputs import named_inputs
from telo_jupyter.notebook.magics.shared.prompts import (
    INPUT_OF_OPTION,
    Template,
    option_input,
    prompt_text,
    starts_its_conversation,
)
from telo_jupyter.notebook.syntax import (
    EACH_ITS_OWN,
    Line,
    OptionType,
    Syntax,
    read_line,
    usage_error,
    variable_name,
)
from telo_jupyter.notebook.views import displays, live
from telo_jupyter.notebook.views.request import request_html, request_plain
from telo_jupyter.notebook.views.waiting import WaitingView
from telo_jupyter.plugin import Json, Kind, Resource
from telo_jupyter.plugin.calls.budget import Budget
from telo_jupyter.runtime.compile import kinds
from telo_jupyter.runtime.execute.threads.progress import run_with_view

SHARED_OPTIONS: dict[str, OptionType] = {
    "--into": "text",
    "--system": "text",
    "-o": "code",
    "-i": "pair",
    "--after": "code",
    "--schema": "code",
    "--confidence": "flag",
    "--raw": "flag",
    "--dry-run": "flag",
}
#: A batch has no one answer whose code could go in a cell.
ANSWER_OPTIONS: dict[str, OptionType] = {**SHARED_OPTIONS, "--code": "flag"}
_TRAILING_OPTION = re.compile(
    r"\s(--(?:into|after|schema|approve|max-cost) \S+"
    r"|--dry-run|--raw|--code|--confidence|-[oi] \w+=\S+)$"
)


def is_chat(kind: Kind) -> bool:
    return issubclass(kinds.resource_class(kind), ChatResource)


def is_agent(kind: Kind) -> bool:
    return kinds.is_a(kind, "ai#Agent") or kinds.is_a(kind, "ai#AgentStream")


def is_agent_or_prompt(kind: Kind) -> bool:
    return is_agent(kind) or kinds.is_a(kind, "ai#Prompt")


def is_model_or_text(kind: Kind) -> bool:
    return is_chat(kind) and not is_agent(kind)


def ask(
    syntax: Syntax,
    text: str,
    cell: str | None,
    context: MagicContext,
    *,
    streaming: bool,
    agent: bool = False,
) -> Any:
    magic, line = syntax.magic, read_line(text, syntax)
    if not line.positional:
        raise usage_error(f"Name what to ask: %{magic} NAME [options] prompt")
    resource = resource_named(line, context, agent=agent)
    if is_first_turn := starts_its_conversation(line, context):
        del line.options["--after"]
    inputs = option_inputs(line, context) | named_inputs(resource, line, context)
    if prompt_text(line, cell) or not isinstance(resource, PromptResource):
        inputs |= _prompt(magic, line, cell, context)
    if not line.ended:
        _warn_of_misplaced_options(syntax, text, line, cell)
    if "--dry-run" in line.options:
        return dry_run(resource, inputs)
    result = answer(
        resource,
        inputs,
        line,
        context,
        streaming=streaming,
        is_first_turn=is_first_turn,
    )
    if "--code" in line.options:
        new_cell.add_below(context.shell, result, result.code_blocks)
    return result


def resource_named(line: Line, context: MagicContext, *, agent: bool) -> Resource:
    resource = as_chat_resource(context.telo.runtime.named(line.positional[0]).resource)
    _check_kind(resource, agent)
    return resource


def option_inputs(line: Line, context: MagicContext) -> Json:
    return {
        name: option_input(option, line, context)
        for option, name in INPUT_OF_OPTION.items()
        if option in line.options
    }


def answer(
    resource: Resource,
    inputs: Json,
    line: Line,
    context: MagicContext,
    *,
    streaming: bool,
    is_first_turn: bool = False,
) -> Result:
    """Ask, show the answer, and keep it in the line's `--into`."""
    into = variable_name(line.get("--into"))
    approve_all = approves_all(line)
    encoder = line.get("--encode")
    run = ChatRun(resource, {**inputs, "maxCost": budget_of(line)})
    try:
        with calling_with(approve_all=approve_all, shows_prints=streaming and not encoder):
            if encoder:
                show_encoded(run, context.telo, encoder)
                context.show_once.mark_shown(run.result)
            else:
                _show(run, streaming, context, line.positional[0], into)
    finally:
        if run.result and not run.result.is_empty:
            latest.remember(run.result)
        # An unanswered first question is not kept, or running the cell again would repeat it.
        if into and not (is_first_turn and (run.result is None or run.result.is_empty)):
            _bind(into, run.result, inputs.get("after"), context)
    assert run.result is not None
    return run.result


def _bind(into: str, result: Result | None, after: Any, context: MagicContext) -> None:
    """Where nothing arrived, `--after` must neither find another conversation nor lose this one."""
    names = context.shell.user_ns
    if result is None or result.is_empty:
        old = names.get(into)
        parts = [old, old.messages, *old.iterations] if isinstance(old, Result) else [old]
        is_continued = after is not None and any(after is part for part in parts)
        if is_continued or (into in names and not isinstance(old, Result | Step)):
            return
        if result is None or not result.messages:
            names.pop(into, None)
            return
    names[into] = result


def dry_run(resource: Resource, inputs: Json) -> Output:
    request = ChatRun(resource, inputs).preview()
    return Output(request_html(request), request_plain(request))


def approves_all(line: Line) -> bool:
    if line.get("--approve") not in (None, "all"):
        raise usage_error("--approve takes 'all'. To name tools, use 'approve' in toolProviders.")
    return "--approve" in line.options or calling().approve_all


def budget_of(line: Line) -> Budget | None:
    text = line.get("--max-cost")
    return None if text is None else Budget.written(text)


def _check_kind(resource: Resource, wants_agent: bool) -> None:
    agent = resource.instance.is_a("ai#Agent") or resource.instance.is_a("ai#AgentStream")
    if agent and not wants_agent:
        raise usage_error(f"{resource.label} is an agent. Run it with %ai_agent.")
    if wants_agent and not (agent or isinstance(resource, PromptResource)):
        raise usage_error(f"{resource.label} is not an agent. Ask it with %ai_text or %ai_stream.")


def _prompt(magic: str, line: Line, cell: str | None, context: MagicContext) -> Json:
    prompt, raw = prompt_text(line, cell), "--raw" in line.options
    if not prompt:
        if "--after" in line.options:
            return {}
        raise usage_error(
            f"There is no prompt. Write it after the name, or below a first line %%{magic} NAME."
        )
    template = Template(prompt, context, raw=raw)
    if not raw:
        template.warn_of_braces()
    return {"prompt": template.fill()}


def _warn_of_misplaced_options(syntax: Syntax, text: str, line: Line, cell: str | None) -> None:
    """Each of these may be meant as a prompt, so it is sent."""
    before = text.strip().removesuffix(line.prompt) if line.prompt else ""
    first = (cell or "").split(maxsplit=1)[:1]
    if late := _TRAILING_OPTION.search(line.prompt):
        warn(f"'{late[1]}' is sent as part of the prompt. Options go before the prompt.")
    elif word := re.search(r"--system[= ]\s*(\w+)\s+$", before):
        warn(f"--system took only '{word[1]}', and the rest is the prompt. Quote a system text.")
    elif re.search(r"-o \S+\s+$", before) and (pair := re.match(r"\w{2,}=\S+", line.prompt)):
        warn(f"'{pair[0]}' is sent as part of the prompt. {EACH_ITS_OWN}")
    elif re.search(r"-i \S+\s+$", before) and (pair := re.match(r"\w{2,}=\S+", line.prompt)):
        warn(f"'{pair[0]}' is sent as part of the prompt. Give each input its own -i.")
    elif first and first[0] in syntax.options:
        warn(f"'{first[0]}' is sent as part of the prompt. Options go on the first line.")


def _show(
    run: ChatRun, streaming: bool, context: MagicContext, name: str, into: str | None
) -> None:
    wait = partial(run.wait, streaming=streaming)
    if calling().tool is not None:
        # Inside a tool, the calling agent's card shows this answer.
        context.show_once.mark_shown(wait())
    elif streaming:
        result = run.begin()
        result.variable = into
        try:
            with displays.capturing_displays(context.shell):
                run_with_view(partial(live.open_view, result), wait)
        finally:
            context.show_once.mark_shown(result)
    else:
        try:
            run_with_view(partial(WaitingView, name), wait)
        finally:
            if run.result and run.result.state != "finished" and run.result.text:
                display(run.result)
