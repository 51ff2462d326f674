"""How a batch is to be run."""

from collections.abc import MutableMapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.chat.model import Model
from telo_jupyter.plugin.calls.budget import Budget

DEFAULT_CONCURRENCY = 8
OPTION_OF_LIMIT = {"maxTotalTokens": "--max-total-tokens", "maxCost": "--max-cost"}


@dataclass
class RowsBefore:
    """Of a table that is run in chunks, what the earlier ones came to."""

    #: How many had each request. A batch adds its own.
    requests: MutableMapping[str, int] = field(default_factory=dict)
    answered: int = 0
    tokens: int = 0


@dataclass(frozen=True)
class BatchOptions:
    concurrency: int = DEFAULT_CONCURRENCY
    max_total_tokens: int | None = None
    #: An earlier result, whose good rows are reused.
    resume: Any = None
    #: Ask again for rows that the cache has.
    fresh: bool = False
    #: Which part of a larger table this is, where its index labels do not tell.
    partition: int | None = None
    #: Put the input's columns before the batch's own.
    join: bool = False
    #: For `maxCost`. Batches that are given the same one stop at their sum.
    budget: Budget | None = None
    #: Answers in place of a chat's own model.
    model: Model | None = None
    #: Take the answers that the same requests got earlier in this cell, and no new samples.
    is_repeatable: bool = False
    #: Set if the rows are one chunk of a table, which is to behave as one batch.
    before: RowsBefore | None = None

    def __post_init__(self) -> None:
        _require_a_count("concurrency", self.concurrency)
        if self.max_total_tokens is not None:
            _require_a_count("maxTotalTokens", self.max_total_tokens)


def _require_a_count(name: str, value: Any) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise InvokeError("ERR_INVALID_INPUT", f"{name} is a whole number of 1 or more.")
