"""`maxCost`: how many dollars some calls may cost between them."""

from __future__ import annotations

import math
import re
from contextlib import AbstractContextManager
from contextvars import ContextVar
from numbers import Real

from telo_jupyter.errors import InvokeError
from telo_jupyter.plugin.calls.cost import Estimate
from telo_jupyter.plugin.system.context_variables import set_within

#: Of a call that was not sent, since a budget is used up.
ERR_MAX_COST = "ERR_MAX_COST"

#: Those that the calls made here count towards, as an agent's does within its batch's.
budgets: ContextVar[tuple[Budget, ...]] = ContextVar("telo_budgets", default=())


class Budget:
    """Several batches and runs may share one, and then stop at their sum."""

    def __init__(self, dollars: object) -> None:
        is_a_number = isinstance(dollars, Real) and not isinstance(dollars, bool)
        if not (is_a_number and 0 < float(str(dollars)) < math.inf):
            message = "maxCost is a number of US dollars above 0, such as 2 or 0.25."
            raise InvokeError("ERR_INVALID_INPUT", message)
        self.dollars = float(str(dollars))
        self.spent = 0.0
        #: The label of a resource that gave an answer whose cost cannot be told.
        self.unpriced: str | None = None
        self._dearest_call = 0.0

    @classmethod
    def of(cls, max_cost: object) -> Budget | None:
        """From what a caller gave as `maxCost`: dollars, a budget to share, or nothing."""
        return max_cost if max_cost is None or isinstance(max_cost, Budget) else cls(max_cost)

    @classmethod
    def written(cls, text: str) -> Budget:
        """From `--max-cost`. A comma is refused, since "1,500" is two amounts."""
        amount = re.fullmatch(r"\$?([0-9]*\.?[0-9]+)", text)
        if not (amount and float(amount[1])):
            message = f"--max-cost takes US dollars above 0, such as 2 or 0.25, not '{text}'."
            raise InvokeError("ERR_INVALID_INPUT", message)
        return cls(float(amount[1]))

    @property
    def left(self) -> float:
        # Rounded, or ten calls at $0.10 would leave a crumb of $1 for an eleventh.
        return round(self.dollars - self.spent, 12)

    def count(self, estimate: Estimate, label: str, *, is_whole: bool) -> None:
        """Count one call. Nobody says what a cut answer cost, so it counts as the dearest."""
        if not estimate.unpriced_calls:
            self.spent += estimate.dollars
            self._dearest_call = max(self._dearest_call, estimate.dollars)
        elif is_whole:
            self.unpriced = label
        else:
            self.spent += self._dearest_call


def spending(budget: Budget | None) -> AbstractContextManager[None]:
    """The calls made inside count towards it, those of tools and nested agents too."""
    current = budgets.get()
    if budget is not None and budget not in current:
        current = (*current, budget)
    return set_within(budgets, current)


def dollars_left() -> float:
    """Of the tightest budget that holds here."""
    return min((budget.left for budget in budgets.get()), default=math.inf)


def require_money_left() -> None:
    for budget in budgets.get():
        if budget.unpriced:
            raise InvokeError(
                "ERR_USAGE_UNKNOWN",
                f"maxCost cannot be kept, since the cost of an answer of {budget.unpriced} is "
                "not known: it reported no usage, or was billed at other than the list's rates.",
            )
        if budget.left <= 0:
            message = f"The maxCost of ${budget.dollars:g} is used up, so the call was not sent."
            raise InvokeError(ERR_MAX_COST, message)


def unknown_price(label: str, model: str) -> InvokeError:
    return InvokeError(
        "ERR_PRICE_UNKNOWN",
        f"maxCost needs a price, and none is known for '{model}' of {label}, so it was not asked.\n"
        "Give the model one, in US dollars for a million tokens: price: {input: 0.15, output: 0.6}",
    )
