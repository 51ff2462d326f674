"""A choice, made by comparing how likely the model is to write each of the choices."""

import heapq
from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable

from telo_jupyter.modules.ai.choices.schemas import choices_in
from telo_jupyter.modules.local.labels import answer_lines, as_json, messages_for_choices
from telo_jupyter.modules.local.serving.server import Server
from telo_jupyter.modules.local.serving.slots import Tokens, shared_length
from telo_jupyter.plugin import Json

#: Given the start of an answer and some tokens, the probability of each to come next.
NextTokens = Callable[[Tokens, list[int]], Awaitable[dict[int, float]]]

#: Choices are followed no further once they can hold only this share between them.
_NEGLIGIBLE = 0.001
#: Options that mean nothing unless the model writes, or thinks first.
_FOR_WRITING = ("grammar", "logit_bias", "logprobs", "chat_template_kwargs", "reasoning_effort")


def can_score(request: Json) -> bool:
    options = request["options"]
    return (
        request.get("schema") is not None
        and not any(options.get(name) for name in _FOR_WRITING)
        and options.get("n") in (None, 1)
        and request["messages"][-1]["role"] != "assistant"
        and choices_in(request["schema"]) is not None
    )


async def scored_answer(server: Server, request: Json) -> AsyncGenerator[Json, None]:
    """The fields are chosen in order, each with those before it in view."""
    choices = choices_in(request["schema"]) or {}
    spellings = [
        [await _spelling(server, line) for line in answer_lines(choices, name)] for name in choices
    ]
    longest = sum(max(len(whole) for _, whole in field) for field in spellings)
    messages = messages_for_choices(request["messages"], request["schema"])
    chosen, listed = {}, []
    written: Tokens = ()
    async with server.reading(messages, longest) as reading:
        for (name, values), field in zip(choices.items(), spellings, strict=True):
            labels = [written + label for label, _ in field]
            shares = await probabilities(labels, reading.next_tokens, reading.ratios)
            best = shares.index(max(shares))
            chosen[name] = values[best]
            written += field[best][1]
            named = {} if name is None else {"field": name}
            for value, share in zip(values, shares, strict=True):
                listed.append({**named, "value": value, "probability": share})
    yield {"type": "text-delta", "delta": as_json(chosen.get(None, chosen))}
    usage = reading.usage(len(written))
    yield {"type": "finish", "finishReason": "stop", "usage": usage, "probabilities": listed}


async def probabilities(
    labels: list[Tokens], next_tokens: NextTokens, first_tokens: NextTokens
) -> list[float]:
    """How likely an answer is to start with each label and no longer one, scaled to add up to 1.

    The labels form a tree of tokens, and the likeliest branch is followed first. At its root only
    ratios matter, so `first_tokens` need give no more than those.
    """
    weights = [0.0] * len(labels)
    root = min(shared_length(labels[0], label) for label in labels)
    # As (minus its probability, depth, the labels that share it), for the heap's order.
    branches = [(-1.0, root, list(range(len(labels))))]
    while -sum(branch[0] for branch in branches) > _NEGLIGIBLE * sum(weights):
        negated, depth, members = heapq.heappop(branches)
        ending = [member for member in members if len(labels[member]) == depth]
        onward = defaultdict(list)
        for member in members:
            if member not in ending:
                onward[labels[member][depth]].append(member)
        ask = first_tokens if depth == root and not ending else next_tokens
        chances = await ask(labels[members[0]][:depth], list(onward)) if onward else {}
        for token, group in onward.items():
            heapq.heappush(branches, (negated * chances[token], depth + 1, group))
        for member in ending:
            weights[member] = -negated * max(0.0, 1 - sum(chances.values())) / len(ending)
    for negated, _, members in branches:
        for member in members:
            weights[member] = -negated / len(members)
    return [weight / sum(weights) for weight in weights]


async def _spelling(server: Server, text: str) -> tuple[Tokens, Tokens]:
    """The tokens to score, and those of the whole line."""
    label, line = await server.tokens_of(text), await server.tokens_of(f"{text}\n")
    # A label's last character, such as `)`, may share a token with the line's end.
    return label if line[: len(label)] == label else line, line
