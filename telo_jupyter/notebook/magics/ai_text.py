"""`%ai_text`, `%ai_stream` and `%ai_agent`."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

from IPython.display import display

from telo_jupyter.api.chat import ChatRun, as_chat_resource
from telo_jupyter.modules.ai.session import calling, calling_with
from telo_jupyter.notebook.magics.context import MagicContext, Output, hint, usage_error
from telo_jupyter.notebook.magics.encoded import show_encoded
from telo_jupyter.notebook.magics.options import EACH_ITS_OWN, Line, Takes, read_line, variable_name
from telo_jupyter.notebook.magics.prompts import Template, shared_inputs, typed_prompt
from telo_jupyter.notebook.views import answer, live
from telo_jupyter.plugin import Json, Resource
from telo_jupyter.runtime.execute.progress import watched

_SHARED: dict[str, Takes] = {
    "--into": "text",
    "--system": "text",
    "-o": "code",
    "--after": "code",
    "--schema": "code",
    "--raw": "nothing",
    "--dry-run": "nothing",
}
OPTIONS: dict[str, dict[str, Takes]] = {
    "ai_text": _SHARED,
    "ai_stream": {**_SHARED, "--encode": "text"},
    "ai_agent": {**_SHARED, "--encode": "text", "--approve": "text"},
    "ai_map": {
        **_SHARED,
        "--approve": "text",
        "--resume": "code",
        "--concurrency": "text",
        "--max-total-tokens": "text",
    },
}
_TRAILING_OPTION = re.compile(
    r"\s(--(?:into|after|schema|approve) \S+|--dry-run|--raw|-o \w+=\S+)$"
)


def ask(magic: str, text: str, cell: str | None, context: MagicContext) -> Any:
    line = read_line(text, magic, OPTIONS[magic])
    if not line.positional:
        raise usage_error(f"Name what to ask: %{magic} NAME [options] prompt")
    resource = as_chat_resource(context.telo.runtime.named(line.positional[0]).resource)
    _check_kind(magic, resource)
    into = variable_name(line.get("--into"))
    approve_all = approves_all(line)
    inputs = shared_inputs(line, context) | _prompt(magic, line, cell, context)
    if not line.ended:
        _hint_at_options(magic, text, line, cell)
    if "--dry-run" in line.options:
        return dry_run(resource, inputs)
    encoder = line.get("--encode")
    run = ChatRun(resource, inputs)
    try:
        with calling_with(
            approve_all=approve_all, shows_prints=magic == "ai_agent" and not encoder
        ):
            if encoder:
                show_encoded(run, context.telo, encoder)
                context.statements.mark_shown(run.result)
            else:
                _show(run, magic != "ai_text", context)
    finally:
        if into and run.result and not run.result.is_empty:
            context.shell.user_ns[into] = run.result
    return run.result


def dry_run(resource: Resource, inputs: Json) -> Output:
    request = ChatRun(resource, inputs).preview()
    return Output(answer.request_html(request), answer.request_plain(request))


def approves_all(line: Line) -> bool:
    if line.get("--approve") not in (None, "all"):
        raise usage_error("--approve takes 'all'. To name tools, use 'approve' in toolProviders.")
    return "--approve" in line.options or calling().approve_all


def _check_kind(magic: str, resource: Resource) -> None:
    is_agent = resource.instance.is_a("ai#Agent") or resource.instance.is_a("ai#AgentStream")
    if is_agent and magic != "ai_agent":
        raise usage_error(f"{resource.label} is an agent. Run it with %ai_agent.")
    if not is_agent and magic == "ai_agent":
        raise usage_error(f"{resource.label} is not an agent. Ask it with %ai_text or %ai_stream.")


def _prompt(magic: str, line: Line, cell: str | None, context: MagicContext) -> Json:
    prompt, raw = typed_prompt(line, cell), "--raw" in line.options
    if not prompt:
        if "--after" in line.options:
            return {}
        raise usage_error(
            f"There is no prompt. Write it after the name, or below a first line %%{magic} NAME."
        )
    template = Template(prompt, context, raw=raw)
    if not raw:
        template.hint_at_braces()
    return {"prompt": template.fill()}


def _hint_at_options(magic: str, text: str, line: Line, cell: str | None) -> None:
    """Each of these may be meant as a prompt, so it is sent."""
    before = text.strip().removesuffix(line.prompt) if line.prompt else ""
    first = (cell or "").split(maxsplit=1)[:1]
    if late := _TRAILING_OPTION.search(line.prompt):
        hint(f"'{late[1]}' is sent as part of the prompt. Options go before the prompt.")
    elif word := re.search(r"--system[= ]\s*(\w+)\s+$", before):
        hint(f"--system took only '{word[1]}', and the rest is the prompt. Quote a system text.")
    elif re.search(r"-o \S+\s+$", before) and (pair := re.match(r"\w{2,}=\S+", line.prompt)):
        hint(f"'{pair[0]}' is sent as part of the prompt. {EACH_ITS_OWN}")
    elif first and first[0] in OPTIONS[magic]:
        hint(f"'{first[0]}' is sent as part of the prompt. Options go on the first line.")


def _show(run: ChatRun, streaming: bool, context: MagicContext) -> None:
    wait = partial(run.wait, streaming=streaming)
    if calling().tool is not None:
        # Inside a tool, the calling agent's card shows this answer.
        context.statements.mark_shown(wait())
    elif streaming:
        result = run.begin()
        try:
            watched(partial(live.open_view, result), wait)
        finally:
            context.statements.mark_shown(result)
    else:
        try:
            wait()
        finally:
            if run.result and run.result.state != "finished" and run.result.text:
                display(run.result)
