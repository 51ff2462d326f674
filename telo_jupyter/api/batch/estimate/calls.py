"""From a batch's first requests to its estimate."""

import asyncio
from collections.abc import Iterable
from contextlib import closing, suppress
from statistics import fmean
from typing import cast

from telo_jupyter.api.batch.chat import ChatTask
from telo_jupyter.api.batch.estimate.range import Range
from telo_jupyter.api.batch.estimate.request import tokens_answered, tokens_sent
from telo_jupyter.api.batch.estimate.result import BatchEstimate
from telo_jupyter.api.batch.inputs.prompts import Blank
from telo_jupyter.api.prices import pricings_of, unasked_for_keys
from telo_jupyter.calls.cache import FINISHED, stored_entry
from telo_jupyter.calls.recording.layer import Recording
from telo_jupyter.calls.rows import BatchRow, BatchState
from telo_jupyter.calls.samples import Sample
from telo_jupyter.errors import TeloError
from telo_jupyter.modules.ai.chat.model import Model
from telo_jupyter.plugin import Instance, Json, Resource
from telo_jupyter.plugin.calls import Call
from telo_jupyter.plugin.calls.cost import Pricing
from telo_jupyter.plugin.calls.usage import Usage
from telo_jupyter.runtime.execute.instance import RuntimeInstance

#: With so many stored answers, their length replaces the guess.
_ENOUGH_ANSWERS = 5
_AROUND_THEIR_MEAN = Range(0.7, 1, 1.5)
_TOKENS_OF_A_PASSAGE = Range(50, 200, 500)
#: The likely share of its rows that a fallback's model passes to the next.
_PASSED_ON = 0.5
_NO_KEY = "The cache was not looked at, since the model's key is not set."
_MAY_REASON = (
    f"Tokens out are a guess until {_ENOUGH_ANSWERS} rows have run. "
    "A model that reasons writes many more."
)
_AGENT = "The likely figures are for an agent that calls tools once, and leave out their results."
_TOOLS_RUN_AGAIN = "Tools run again, and a cached row is paid for from where their results differ."
_CACHED_WITHOUT_CONFIDENCE = (
    "Some of the rows to ask are cached, but with no confidence. To get one, they are asked again."
)
_CONTEXT = (
    "Nothing was searched, so the passages' length is a guess, no row counts as cached, and the "
    "cost of indexing is left out."
)
_FALLBACK = "A fallback's range goes from asking only its first model to asking them all."


async def estimate_calls(
    task: ChatTask, rows: Iterable[tuple[Json, Sample]], state: BatchState | None
) -> BatchEstimate:
    """With no `state`, no answer counts as stored."""
    chat = task.chat
    pricings = await pricings_of(_model_of(chat.model))
    reader = _model_of(next(iter(pricings), chat.model))
    settings = await reader.instance.settings()
    stored = _Stored(task, state)
    asked, blank, sent, guessed, schema_text = 0, 0, Range(), Range(), ""
    with closing(stored):
        for inputs, sample in rows:
            await asyncio.sleep(0)  # So that a long table can be stopped.
            if isinstance(inputs, Blank):
                blank += 1
                continue
            call = task.first_call(inputs)
            call.key, call.number = sample
            if await stored.has(call):
                continue
            request = call.request
            if not asked:  # Every row has the same schema.
                options = {**_options_in(settings), **request["options"]}
                guessed = tokens_answered(request.get("schema"), options)
                if "schema" in request:
                    schema_text = reader.schema_as_read(settings, request)
            sent += tokens_sent(request, schema_text)
            asked += 1
    runs_tools = (_TOOLS_RUN_AGAIN,) if chat.agent and stored.count else ()
    unasked = BatchEstimate(stored.count + blank, stored.count, blank, notes=runs_tools)
    if not asked:
        return unasked
    is_measured = len(stored.lengths) >= _ENOUGH_ANSWERS
    answer = _AROUND_THEIR_MEAN * fmean(stored.lengths) if is_measured else guessed
    turns = (Range(1, 2, chat.agent.max_steps + 1) if chat.agent else Range(1, 1, 1)) * asked
    request_tokens = sent * (1 / asked)
    if chat.retriever:
        request_tokens += _TOKENS_OF_A_PASSAGE * chat.retriever.max_passages
    cost = _cost_of_a_turn(list(pricings.values()), request_tokens, answer)
    notes = {
        _NO_KEY: stored.lacks_a_key,
        _CACHED_WITHOUT_CONFIDENCE: stored.lacks_a_confidence,
        _MAY_REASON: bool(cost and cost.high) and not is_measured,
        _AGENT: chat.agent is not None,
        _CONTEXT: chat.retriever is not None,
        _FALLBACK: bool(cost and cost.high) and len(pricings) > 1,
        **{_no_price(each): not each.is_known for each in pricings.values()},
    }
    models = len(pricings) or 1
    calls = turns * Range(1, sum(_PASSED_ON**n for n in range(models)), models)
    return unasked + BatchEstimate(
        rows=asked,
        input_tokens=round(request_tokens * calls),
        output_tokens=round(answer * calls),
        cost=cost and cost * turns,
        notes=tuple(note for note, applies in notes.items() if applies),
    )


def estimate_invocations(resource: Resource, rows: int) -> BatchEstimate:
    note = f"What {resource.label} asks of models is known only once it runs."
    return BatchEstimate(rows, input_tokens=None, output_tokens=None, cost=None, notes=(note,))


class _Stored:
    """The rows that a recording or the cache has to their end."""

    def __init__(self, task: ChatTask, state: BatchState | None) -> None:
        self._task = task
        self._state = state
        self.count = 0
        #: In tokens, of the first answers of those that were counted.
        self.lengths: list[int] = []
        self.lacks_a_key = self.lacks_a_confidence = False

    async def has(self, call: Call) -> bool:
        if self._state is None:
            return False
        if not (parts := await self._first_answer(self._state, call)):
            if not self.lacks_a_confidence and (plainer := call.plainer()):
                plainer.key = call.instance.shared(Recording).key_of(plainer)
                self.lacks_a_confidence = bool(await self._first_answer(self._state, plainer))
            return False
        self.count += 1
        if (length := call.usage(parts[-1]).completion_tokens) is not None:
            self.lengths.append(length)
        return True

    def close(self) -> None:
        if self._state and self._state.cache:
            self._state.cache.close()

    async def _first_answer(self, state: BatchState, call: Call) -> list[Json] | None:
        parts = call.instance.shared(Recording).answer_to(call)
        if parts and self._task.ends_a_row(parts):
            return parts
        if self.lacks_a_key:
            return None
        try:
            with unasked_for_keys():
                entry = await stored_entry(BatchRow(state, call.key, call.number), call)
        except TeloError:
            self.lacks_a_key = True
            return None
        with suppress(ValueError):
            if entry and (parts := call.from_entry(entry)):
                return parts if FINISHED in entry or self._task.ends_a_row(parts) else None
        return None


def _cost_of_a_turn(pricings: list[Pricing], sent: Range, answer: Range) -> Range | None:
    """Several models are a fallback's."""
    if not (pricings and all(each.is_known for each in pricings)):
        return None

    def dollars(tokens_in: float, tokens_out: float) -> list[float]:
        usage = Usage(round(tokens_in), round(tokens_out))
        return [pricing.dollars(usage) or 0 for pricing in pricings]

    likely = sum(x * _PASSED_ON**n for n, x in enumerate(dollars(sent.likely, answer.likely)))
    return Range(dollars(sent.low, answer.low)[0], likely, sum(dollars(sent.high, answer.high)))


def _no_price(pricing: Pricing) -> str:
    return f"No price is known for '{pricing.model}'. Give the model one: price: {{input, output}}."


def _model_of(instance: Instance) -> Model:
    return cast(Model, cast(RuntimeInstance, instance).resource)


def _options_in(settings: Json) -> Json:
    options = settings.get("options")
    return options if isinstance(options, dict) else {}
