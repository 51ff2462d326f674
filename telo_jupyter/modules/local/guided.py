"""Tool use for a model that was never taught it, as small questions with constrained answers.

The request is split into steps, each step gets the tool that fits it best or none, and a grammar
makes the arguments fit that tool. All of it follows from the messages, so any history will do.
"""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.hosted.client import collect
from telo_jupyter.modules.hosted.tools.calls import new_id, parse_arguments
from telo_jupyter.modules.hosted.tools.schemas import as_object, plain
from telo_jupyter.modules.hosted.transport.failures import ERR_PROVIDER
from telo_jupyter.modules.local import prompts
from telo_jupyter.modules.local.server import Server
from telo_jupyter.modules.local.transcript import Exchange, rounds_of, system_of, text_of
from telo_jupyter.plugin import Json

#: The user's sampling options are for the answer. These questions have one right answer.
_GREEDY = {"temperature": 0}
_SPLIT_TOKENS = 120
_ARGUMENT_TOKENS = 512
_ELLIPSIS = re.compile(r"(and |what about |how about )+(?!wh|how )(\S+ ){0,2}\S+\?", re.IGNORECASE)
#: Candidates this close to the best, in log probability, are also put to the model by name.
_CLOSE = 4.0
_NAME_WEIGHT = 0.8
_REMEMBERED = 512


class Guide:
    """Works out the next call of one request."""

    def __init__(self, server: Server, request: Json, count: Callable[[Json], None]) -> None:
        self._server = server
        self._count = count
        self._system = system_of(request["messages"])
        self._rounds = rounds_of(request["messages"])
        self._tools: list[Json] = [
            tool | {"parameters": as_object(tool.get("parameters") or {})}
            for tool in request["tools"]
        ]
        choice = request["options"].get("tool_choice")
        self._must_call = choice not in (None, "auto")
        match choice:
            case {"function": {"name": name}}:
                self._tools = [tool for tool in self._tools if tool["name"] == name] or self._tools

    async def next_call(self) -> Json | None:
        """`None` when it is time to answer."""
        made = self._rounds[-1].exchanges
        unclaimed = list(made)
        continued = self._continued_tool()
        for step in [self._rounds[-1].request] if continued else await self._steps():
            tool = continued or await self._tool_for(step)
            if tool is None:
                continue
            attempts = _claim(unclaimed, tool["name"])
            if attempts and not attempts[-1].failed:
                continue
            if len(attempts) < 2:
                # A model that sees its last call of a tool tends to copy it. If it does, it is
                # asked again without that in view.
                others = [done for done in made if done.name != tool["name"]]
                for in_view in [made] if attempts or others == made else [made, others]:
                    call = await self._call(tool, step, in_view)
                    again = (call["name"], call.get("arguments", {}))
                    if all(again != (done.name, done.arguments) for done in made):
                        return call
            if attempts:
                # Later steps may need this one's result, and would make it up.
                break
        return None

    async def _steps(self) -> list[str]:
        request = self._rounds[-1].request
        options = {**_GREEDY, "max_tokens": _SPLIT_TOKENS, "grammar": prompts.STEPS_GRAMMAR}
        reply = await self._ask({"messages": prompts.splitting(request), "options": options})
        steps = list(dict.fromkeys(line.removeprefix("- ") for line in reply["text"].splitlines()))
        # A rewording may lose a detail, so a request of one step stays in its own words.
        return steps if len(steps) > 1 and reply["finishReason"] == "stop" else [request]

    def _continued_tool(self) -> Json | None:
        """After "And Braga?" the words say nothing of the tool: it is the one last used."""
        *earlier, current = self._rounds
        if not (earlier and earlier[-1].exchanges and _ELLIPSIS.fullmatch(current.request.strip())):
            return None
        name = earlier[-1].exchanges[-1].name
        return next((tool for tool in self._tools if tool["name"] == name), None)

    async def _tool_for(self, step: str) -> Json | None:
        """The tool under which the model finds the step's own words most likely.

        Asked to name a tool, a small model favours the first in the list, whatever the request.
        """
        candidates: dict[str, Json | None] = {prompts.summary(tool): tool for tool in self._tools}
        if not self._must_call:
            candidates[prompts.NO_TOOL] = None
        fits = {summary: await self._rate(*prompts.fit(summary, step)) for summary in candidates}
        close = [summary for summary in fits if fits[summary] > max(fits.values()) - _CLOSE]
        if len(close) > 1:
            for summary in close:
                naming = prompts.naming(self._tools, step, candidates[summary])
                fits[summary] += _NAME_WEIGHT * await self._rate(*naming)
        return candidates[max(close, key=fits.__getitem__)]

    async def _call(self, tool: Json, step: str, in_view: list[Exchange]) -> Json:
        call = {"id": new_id(), "name": tool["name"]}
        schema = tool["parameters"]
        if not schema.get("properties") and not schema.get("additionalProperties"):
            return {**call, "arguments": {}}
        known = [text_of(message) for message in self._system]
        *earlier, current = self._rounds
        # Shown the last call, a model copies it, which suits "Who runs it?" but not "And Braga?"
        if earlier and (len(schema.get("required", ())) > 1 or not self._continued_tool()):
            known += [prompts.excerpt(prompts.fact(done)) for done in earlier[-1].outcomes]
        if step != current.request and len(current.request) > prompts.STEP_CHARACTERS:
            known.append(current.request)
        known += map(prompts.fact, in_view)
        if self._continued_tool():
            schema = _narrowed(schema, step)
        question = {
            "messages": prompts.filling(tool, step, known),
            "options": {**_GREEDY, "max_tokens": _ARGUMENT_TOKENS},
        }
        try:
            reply = await self._ask(
                question | {"schema": {"additionalProperties": False, **schema}}
            )
        except InvokeError as error:
            if error.code != ERR_PROVIDER:
                raise
            # llama.cpp makes no grammar of some patterns and bounds.
            reply = await self._ask(question | {"schema": plain(schema)})
        arguments = parse_arguments(reply["text"])
        if arguments is None:
            return {**call, "invalidArguments": reply["text"]}
        return {**call, "arguments": arguments}

    async def _ask(self, request: Json) -> Json:
        return await self._once(request, lambda: collect(self._server.stream(request)))

    async def _rate(self, *question: str) -> float:
        reply = await self._once(question, lambda: self._server.rate(*question))
        return float(reply["likelihood"])

    async def _once(self, question: object, ask: Callable[[], Awaitable[Json]]) -> Json:
        """Each step of an agent asks again what the one before it asked."""
        settled, key = self._server.settled, repr(question)
        if key not in settled:
            if len(settled) >= _REMEMBERED:
                del settled[next(iter(settled))]
            settled[key] = await ask()
        # Counted even when remembered, so that a rerun reports the same usage.
        self._count(settled[key].get("usage", {}))
        return settled[key]


def _narrowed(schema: Json, follow_up: str) -> Json:
    """A follow-up such as "And June?" is there to name a choice, so no other is allowed."""

    def narrow(field: Any) -> Any:
        choices = field.get("enum", ()) if isinstance(field, dict) else ()
        named = [c for c in choices if re.search(rf"(?i)\b{re.escape(str(c))}\?", follow_up)]
        return {**field, "enum": named} if named else field

    fields = schema.get("properties", {})
    narrowed = {name: narrow(field) for name, field in fields.items()}
    # Where it fits two parameters, the model must say which is meant.
    is_clear = sum(narrowed[name] is not fields[name] for name in fields) == 1
    return {**schema, "properties": narrowed} if is_clear else schema


def _claim(unclaimed: list[Exchange], name: str) -> list[Exchange]:
    """Take out the calls made for one step: the next of its tool, and the retry if that failed."""
    attempts = [exchange for exchange in unclaimed if exchange.name == name][:2]
    if attempts and not attempts[0].failed:
        del attempts[1:]
    for attempt in attempts:
        unclaimed.remove(attempt)
    return attempts
