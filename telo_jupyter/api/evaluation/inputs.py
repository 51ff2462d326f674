"""Sharing an evaluation's keywords out among candidates that take different ones."""

from operator import itemgetter
from typing import Any

from telo_jupyter.api.batch.inputs.gaps import text_of
from telo_jupyter.api.evaluation.cases import Cases
from telo_jupyter.api.inputs import declared_inputs, has_named_inputs
from telo_jupyter.errors import InvokeError, did_you_mean
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.modules.ai.prompt.inputs import CALL_KEYWORDS, INPUTS
from telo_jupyter.modules.ai.prompt.kind import PromptResource
from telo_jupyter.plugin import Json, Resource


def shared_out(given: Json, resources: list[Resource], cases: Cases) -> list[Json]:
    """A named input goes to those that declare it, and a chat's keyword to every chat."""
    declared = list(map(declared_inputs, resources))
    known = {name for names in declared for name in names}
    keywords = {n: each for n, each in given.items() if n in CALL_KEYWORDS and n != INPUTS}
    named = {n: each for n, each in given.items() if n not in keywords and n != INPUTS}
    named |= given.get(INPUTS) or {}
    if not any(isinstance(each, ChatResource) for each in resources):
        named, keywords = named | keywords, {}
    pairs = list(zip(resources, declared, strict=True))
    takes_any = any(not isinstance(each, ChatResource) and not names for each, names in pairs)
    if not takes_any and (unknown := [name for name in named if name not in known]):
        message = f"No candidate has the input '{unknown[0]}'.{did_you_mean(unknown[0], known)}"
        raise InvokeError("ERR_INVALID_INPUT", message)
    # A whole question for an agent is not what a template beside it should be filled with.
    for_templates = dict(keywords)
    if not all(map(has_named_inputs, resources)):
        for_templates.pop("prompt", None)
    shares = []
    for resource, names in pairs:
        own = {name: each for name, each in named.items() if name in names}
        if cases.column in names and cases.column not in own:
            raise _shown_the_answer(resource, cases.column)
        if isinstance(resource, PromptResource):
            shares.append({**for_templates, INPUTS: own})
        elif isinstance(resource, ChatResource):
            shares.append(_with_a_prompt(keywords, resource, cases))
        else:
            shares.append(own if names else _all_but_the_answer(named, cases))
    return shares


def repeats_an_example(request: Json) -> bool:
    """Whether its question is also one of the earlier turns, which is what examples are sent as."""
    messages = request.get("messages") or ()
    asked = [each.get("content") for each in messages if each.get("role") == "user"]
    return len(asked) > 1 and _wording(asked[-1]) in map(_wording, asked[:-1])


def _wording(content: Any) -> Any:
    return text_of(content).casefold().split() if isinstance(content, str) else content


def _with_a_prompt(keywords: Json, resource: Resource, cases: Cases) -> Json:
    if "prompt" in keywords or "messages" in keywords:
        return keywords
    if "prompt" in cases.rows.names and cases.column != "prompt":
        return {**keywords, "prompt": itemgetter("prompt")}
    raise InvokeError(
        "ERR_INVALID_INPUT",
        f"{resource.label} has no template, and the table has no column 'prompt'. Write the "
        "question below a first line %%ai_eval. In Python, give prompt=lambda row: ...",
    )


def _all_but_the_answer(named: Json, cases: Cases) -> Json:
    """A batch gives every column to a resource that declares no input."""
    if cases.column is None or any(map(callable, named.values())):
        return named
    others = [name for name in cases.rows.names if name != cases.column]
    if not others:
        raise InvokeError("ERR_INVALID_INPUT", "The table has no column but the expected one.")
    return {name: itemgetter(name) for name in others} | named


def _shown_the_answer(resource: Resource, column: Any) -> InvokeError:
    return InvokeError(
        "ERR_INVALID_INPUT",
        f"{resource.label} has the input {column!r}, which is the column of expected values, so "
        "it would be shown the answer. Rename the column, or give that input another value.",
    )
