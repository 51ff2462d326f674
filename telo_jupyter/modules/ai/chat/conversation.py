"""The one loop behind models, text kinds and agents. It fills a `Result` and yields parts."""

import time
from collections.abc import Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Protocol

from telo_jupyter.errors import InvokeError, TeloError, UncodedError, counted
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.chat.answer_type import MAX_CORRECTIONS, AnswerType
from telo_jupyter.modules.ai.chat.call import ChatCall
from telo_jupyter.modules.ai.chat.confidence import require_a_choice, take_confidence
from telo_jupyter.modules.ai.chat.question import Question
from telo_jupyter.modules.ai.chat.retrieval import Retriever
from telo_jupyter.modules.ai.chat.turn import Turn
from telo_jupyter.modules.ai.parts import error_of
from telo_jupyter.modules.ai.result import Result, Step, ToolRun
from telo_jupyter.modules.ai.session import calling
from telo_jupyter.modules.ai.sources.passages import as_search_result, listed, new_among
from telo_jupyter.modules.ai.spans import traced_run
from telo_jupyter.plugin import Instance, Json
from telo_jupyter.plugin.calls import Parts, model_name
from telo_jupyter.plugin.calls.budget import ERR_MAX_COST
from telo_jupyter.plugin.calls.spans import is_tracing

_NOT_FINISHED = "Error: the run ended before this call was finished."


class Tools(Protocol):
    @property
    def definitions(self) -> list[Json]:
        """As the model sees them."""

    @property
    def find_passages(self) -> bool: ...

    def groups(self, calls: list[ToolRun]) -> Iterator[list[ToolRun]]: ...

    async def run(self, group: list[ToolRun]) -> None: ...


@dataclass(frozen=True)
class AgentSettings:
    """What makes a conversation an agent's."""

    tools: Tools
    max_steps: int
    returns_at_max_steps: bool
    max_total_tokens: int | None
    #: What the tools' providers tell the model.
    instructions: str
    #: Which tools were left out, and why.
    notices: list[str]


@dataclass(frozen=True)
class Chat:
    """How a resource asks its model. It serves any number of conversations."""

    label: str
    model: Instance
    model_settings: Json
    #: `Model.heeds_confidence`, for a request.
    heeds_confidence: Callable[[Json], bool]
    #: The resource's own `system`, `options` and `schema`.
    fields: Json = field(default_factory=dict)
    agent: AgentSettings | None = None
    retriever: Retriever | None = None
    #: A model called directly: its tool calls are the answer, and its parts pass unchanged.
    is_model: bool = False

    def question(self, inputs: Json) -> Question:
        shape = shapes.ModelInputs if self.is_model else shapes.Inputs
        shapes.check_inputs(shape, inputs, self.label)
        question = Question.of(inputs, self.fields, self.label)
        if question.wants_confidence:
            require_a_choice(question.answer_type, self.label)
        if self.agent:
            question.tools = self.agent.tools.definitions
            question.instructions = self.agent.instructions
        elif inputs.get("messages") == []:
            raise InvokeError("ERR_INVALID_INPUT", f"{self.label} needs at least one message.")
        return question

    def call(self, question: Question, messages: list[Json], streaming: bool = False) -> ChatCall:
        request = question.request(messages)
        if question.wants_confidence and self.heeds_confidence(request):
            request["confidence"] = True
        return ChatCall(self.model, self.model_settings, request, streaming)

    def converse(self, inputs: Json, result: Result, streaming: bool) -> Parts:
        """Telo's stream parts, while `result` fills in. Every failure is raised."""
        parts = Conversation(self, self.question(inputs), result).parts(streaming)
        if self.agent and is_tracing():
            return traced_run(parts, result, self.model.protected)
        return parts

    async def preview(self, inputs: Json) -> Json:
        """The first request that `inputs` would lead to, with the model's name and options."""
        question = self.question(inputs)
        if self.retriever:
            await self.retriever.add_passages(question, self.model_settings, notices=[])
        request, own = question.request(question.messages), self.model_settings.get("options")
        options = {**(own if isinstance(own, dict) else {}), **request["options"]}
        return {"model": model_name(self.model, self.model_settings), **request, "options": options}


@dataclass
class Conversation:
    chat: Chat
    question: Question
    result: Result
    #: The calls since tools last ran: the answer, and each correction of it.
    _answers: list[ChatCall] = field(default_factory=list)

    async def parts(self, streaming: bool) -> Parts:
        result = self.result
        result.messages = list(self.question.messages)
        result.keeps_system = self.question.keeps_system
        result.typed = self.question.answer_type is not None
        if self.chat.agent:
            result.notices += self.chat.agent.notices
        if tool := calling().tool:
            tool.nested.append(result)
        try:
            if retriever := self.chat.retriever:
                result.sources = await retriever.add_passages(
                    self.question, self.chat.model_settings, result.notices
                )
            async with aclosing(self._loop(streaming)) as parts:
                async for part in parts:
                    yield part
        except TeloError as error:
            if error.code == "ERR_SCHEMA_MISMATCH":
                self._discard_answers(error.code)
            result.state, result.error = "failed", error
            error.partial = None if result.is_empty else result
            raise
        finally:
            if result.state == "running":
                result.state = "interrupted"
            self._settle_calls()
            for call in (call for step in result.iterations for call in step.calls):
                for nested in call.nested:
                    result.charges.update(nested.charges)

    async def _loop(self, streaming: bool) -> Parts:
        result, agent, answer_type = self.result, self.chat.agent, self.question.answer_type
        while True:
            turn = Turn(result)
            # The text of a typed answer is passed on only once it is known to fit.
            held: list[Json] = []
            try:
                async with aclosing(self._take_turn(turn, streaming)) as parts:
                    async for part in parts:
                        if answer_type:
                            held.append(part)
                        else:
                            yield part
            except TeloError as error:
                if not (agent and error.code == ERR_MAX_COST and len(result.iterations) > 1):
                    raise
                step = self._end_before_this_turn()
                break
            step = turn.step
            if step.calls or not answer_type or self._accepts(answer_type, step):
                for part in held:
                    yield part
                if not (agent and step.calls):
                    break
                async with aclosing(self._run_tools(agent.tools, step)) as parts:
                    async for part in parts:
                        yield part
            if agent and self._reached_a_limit(agent):
                break
        has_answer = step.text.strip() or step.calls or result.images
        if step.finish_reason == "content-filter" or not has_answer:
            self._discard_answers("ERR_NO_ANSWER")
        result.finish_reason = step.finish_reason
        if self.question.wants_confidence and answer_type and not (step.calls or step.rejected):
            take_confidence(result, answer_type, turn.ending, self._answers[-1])
        ending = self._ending(turn)
        result.state = "finished"
        yield ending

    async def _take_turn(self, turn: Turn, streaming: bool) -> Parts:
        result = self.result
        call = self.chat.call(self.question, result.messages, streaming)
        was_replayed = result.replayed or len(result.iterations) == 1
        try:
            async with aclosing(self.chat.model.send(call)) as parts:
                async for part in parts:
                    result.replayed = was_replayed and call.source == "recording"
                    turn.take(part)
                    if part["type"] == "error":
                        result.error_part = part
                        raise error_of(part)
                    if part["type"] != "finish":
                        yield part
        finally:
            turn.end(call)
        self._answers = [] if turn.step.calls else [*self._answers, call]
        asks_for_tools = turn.step.calls or turn.step.finish_reason == "tool-calls"
        if asks_for_tools and not (self.chat.agent or self.chat.is_model):
            raise shapes.violation(
                self.chat.model.label, "'toolCalls' came, but it was given no tools"
            )

    async def _run_tools(self, tools: Tools, step: Step) -> Parts:
        try:
            for group in tools.groups(step.calls):
                started = time.monotonic()
                try:
                    await tools.run(group)
                finally:
                    step.tool_seconds += time.monotonic() - started
                for call in group:
                    self._number_passages(call)
                    yield {"type": "tool-result", "toolResult": call.to_result()}
        except TeloError as error:
            code = "ERR_AGENT_TOOL_ERROR" if isinstance(error, UncodedError) else error.code
            self._ends_stream_with(code, error.message)
            raise
        self._settle_calls()

    def _end_before_this_turn(self) -> Step:
        """Its call was not sent, so the run ends with the turn before, as at any other limit."""
        result = self.result
        result.iterations.pop()
        step = result.iterations[-1]
        result.text, result.reasoning, result.stopped_by = step.text, step.reasoning, "maxCost"
        return step

    def _number_passages(self, call: ToolRun) -> None:
        """What a search found joins the run's sources, in the order of the calls."""
        if call.passages:
            known = self.result.sources
            call.passages, call.first_number = new_among(call.passages, known), len(known) + 1
            call.content = as_search_result(call.passages, call.first_number)
            self.result.sources = [*known, *call.passages]

    def _discard_answers(self, code: str) -> None:
        for call in self._answers:
            call.discard(code)

    def _settle_calls(self) -> None:
        """Give every call of the last turn a result, so that the conversation can be continued."""
        result = self.result
        if not (self.chat.agent and result.iterations):
            return
        step = result.iterations[-1]
        for call in step.calls:
            if call.state in ("queued", "waiting", "running"):
                call.state, call.content = "interrupted", _NOT_FINISHED
        if step.finish_reason and step.calls and result.messages[-1]["role"] == "assistant":
            for call in step.calls:
                kept = call.content
                if call.passages:
                    self.question.sent_as[len(result.messages)] = call.content
                    kept = listed(call.passages, first_number=None)
                result.messages.append({"role": "tool", "content": kept, "toolCallId": call.id})
            step.messages = list(result.messages)

    def _accepts(self, answer_type: AnswerType, step: Step) -> bool:
        # A cut "12" of "1234" is JSON too, and asking again would meet the same limit.
        why_not_again = {
            "length": "it was cut by the token limit. Raise maxTokens",
            "content-filter": "the model refused, or a filter stopped it",
            "error": "the model ended it with an error",
        }.get(step.finish_reason or "")
        read = answer_type.read if self._answers[-1].is_lenient else answer_type.read_strictly
        try:
            if why_not_again is None:
                self.result.value = read(step.text)
                return True
        except ValueError as error:
            step.rejected = str(error)
        tries = sum(each.rejected is not None for each in self.result.iterations)
        if step.rejected and tries <= MAX_CORRECTIONS:
            self.result.messages.append(
                {"role": "user", "content": answer_type.correction(step.rejected)}
            )
            return False
        self.result.finish_reason = step.finish_reason
        why = why_not_again or f"after {tries} tries, {step.rejected}"
        raise InvokeError(
            "ERR_SCHEMA_MISMATCH",
            f"The answer of {self.result.name} does not fit the schema: {why}.\n"
            "Its raw text is kept: in the variable of --into, and in this error's .partial.text.",
            {"text": step.text},
        )

    def _reached_a_limit(self, agent: AgentSettings) -> bool:
        result = self.result
        if agent.max_total_tokens is not None:
            if result.iterations[-1].usage.total_tokens is None:
                model = self.chat.model.label
                message = f"{result.name} has maxTotalTokens, but {model} reports no usage."
                raise InvokeError("ERR_USAGE_UNKNOWN", message)
            if (result.usage.total_tokens or 0) >= agent.max_total_tokens:
                result.stopped_by = "maxTotalTokens"
                return True
        if sum(bool(step.calls) for step in result.iterations) < agent.max_steps:
            return False
        result.stopped_by = "maxSteps"
        if agent.returns_at_max_steps:
            return True
        message = (
            f"{result.name} was still calling tools after {counted(agent.max_steps, 'step')}. "
            "Raise maxSteps, or set onMaxSteps: return."
        )
        self._ends_stream_with("ERR_AGENT_MAX_STEPS", message)
        raise InvokeError("ERR_AGENT_MAX_STEPS", message)

    def _ends_stream_with(self, code: str, message: str) -> None:
        self.result.error_part = {"type": "error", "error": {"code": code, "message": message}}

    def _ending(self, turn: Turn) -> Json:
        result = self.result
        if self.chat.is_model and len(result.iterations) == 1 and result.confidence is None:
            return turn.ending
        if not self.chat.agent and len(result.iterations) == 1:
            usage = turn.ending.get("usage", {})
            result.given_totals = {key: usage[key] for key in ("unit", "total") if key in usage}
        opaque = {key: turn.ending[key] for key in ["providerData"] if key in turn.ending}
        return {"type": "finish", **result.ending(), **opaque}
