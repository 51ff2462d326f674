"""Expected values as people type them, against the answers that a schema allows."""

import math
import re
import unicodedata
from collections import Counter
from decimal import Decimal
from typing import Any

from telo_jupyter.api.batch.resuming.cells import restored, types_of
from telo_jupyter.errors import InvokeError, counted
from telo_jupyter.modules.ai.choices.schemas import choices_among
from telo_jupyter.plugin import Json, compact_json
from telo_jupyter.plugin.schemas import Schema

_TRUTH = {"true": True, "yes": True, "y": True, "false": False, "no": False, "n": False}
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?")
_WHOLE = re.compile(r"^(-?[0-9]+)\.0+$")
#: What comes along unseen from a web page or a spreadsheet.
_INVISIBLE = re.compile(r"[\xad\u200b\u200e\u200f\u2060\ufeff]")
_NO_MATCH = object()


def is_same(answer: Any, expected: Any) -> bool:
    """Equality, but for case, spacing, a closing full stop, and 1 or true written as a text."""
    if isinstance(answer, str) and isinstance(expected, str):
        return _spelt(answer) == _spelt(expected)
    if isinstance(answer, list) and isinstance(expected, list):
        return len(answer) == len(expected) and all(map(is_same, answer, expected))
    if isinstance(answer, dict) and isinstance(expected, dict):
        return all(is_same(answer.get(name), expected.get(name)) for name in answer | expected)
    ours, theirs = _as_number(answer), _as_number(expected)
    if ours is None or theirs is None:
        return bool(answer == expected)
    if isinstance(answer, float) or isinstance(expected, float):
        return math.isclose(ours, theirs, rel_tol=1e-12)
    return ours == theirs


class Target:
    """The part of an answer that is scored. `schema` is its own, and `root` the whole answer's."""

    def __init__(self, schema: Any, root: Json) -> None:
        self._schema = schema if isinstance(schema, dict) else {}
        self._definitions = {name: root[name] for name in root.keys() & {"$defs", "definitions"}}
        self.choices = self._choices_in(self._schema)
        #: Of a list of labels, whose order means nothing.
        self._item_choices = self._choices_in(self._schema.get("items"))

    def is_right(self, answer: Any, expected: Any) -> bool:
        """`expected` is one that `as_answers` gave."""
        if self._item_choices and isinstance(answer, list):
            return set(map(compact_json, answer)) == set(map(compact_json, expected))
        return bool(answer == expected) if self.choices else is_same(answer, expected)

    def as_answers(self, expected: list[Any], candidate: str) -> list[Any]:
        """Each value as the schema would spell it. One that it cannot give is refused."""
        if not self._schema:
            return expected
        checker, spelt = Schema(self._schema | self._definitions), list(map(compact_json, expected))
        distinct = dict(zip(spelt, expected, strict=True))
        answers = {text: self._as_answer(value, checker) for text, value in distinct.items()}
        if strays := Counter(text for text in spelt if answers[text] is _NO_MATCH):
            raise self._refusal(strays, candidate)
        return [answers[text] for text in spelt]

    def _choices_in(self, schema: Any) -> list[Any]:
        if not (schema and isinstance(schema, dict)):
            return []
        return choices_among(schema | self._definitions).get(None, [])

    def _as_answer(self, value: Any, checker: Schema) -> Any:
        if self.choices:
            return _the_choice(value, self.choices)
        value = restored(value, types_of(self._schema, self._definitions))
        if self._item_choices:
            items = value if isinstance(value, list) else _labels_in(value, self._item_choices)
            labels = [_the_choice(item, self._item_choices) for item in items]
            return _NO_MATCH if _NO_MATCH in labels else labels
        return _NO_MATCH if checker.violations(value) else value

    def _refusal(self, strays: Counter[str], candidate: str) -> InvokeError:
        listed = [f"{text[:60]} ({counted(n, 'row')})" for text, n in strays.most_common(5)]
        more = f" and {len(strays) - 5:,} more" if len(strays) > 5 else ""
        allowed = compact_json(self.choices or self._item_choices or self._schema)[:300]
        return InvokeError(
            "ERR_INVALID_INPUT",
            f"{candidate} can never give these expected values: {', '.join(listed)}{more}.\n"
            f"Its schema allows {allowed}. Change the column or the schema so that they agree.",
        )


def _labels_in(cell: Any, choices: list[Any]) -> list[Any]:
    """A spreadsheet holds several labels as `billing, refund`, but one may have a comma itself."""
    if not isinstance(cell, str) or _the_choice(cell, choices) is not _NO_MATCH:
        return [cell]
    return [label for label in re.split("[,;|]", cell) if label.strip()]


def _the_choice(value: Any, choices: list[Any]) -> Any:
    """The one choice that `value` plainly means."""
    for means in (_is_exactly, is_same, _is_the_same_words):
        if meant := [choice for choice in choices if means(choice, value)]:
            return meant[0] if len(meant) == 1 else _NO_MATCH
    return _NO_MATCH


def _is_exactly(choice: Any, value: Any) -> bool:
    return type(choice) is type(value) and bool(choice == value)


def _is_the_same_words(choice: Any, value: Any) -> bool:
    """As `very_good` and `Very good` are. The sign of `-1` and of `A-` is no such joint."""
    if not (isinstance(choice, str) and isinstance(value, str)):
        return False
    joint = r"(?<=[^\W\d])[-_ ](?=\w)"
    return re.sub(joint, "", _folded(choice)) == re.sub(joint, "", _folded(value))


def _folded(text: str) -> str:
    visible = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(visible.casefold().split()).removesuffix(".")


def _spelt(text: str) -> str:
    """Two texts are not compared as numbers, since `007` and `1.10` may be codes."""
    text = _folded(text)
    return str(int(_TRUTH[text])) if text in _TRUTH else _WHOLE.sub(r"\1", text)


def _as_number(value: Any) -> Decimal | None:
    if isinstance(value, str):
        text = _folded(value)
        if text in _TRUTH:
            return Decimal(_TRUTH[text])
        return Decimal(text) if _NUMBER.fullmatch(text) else None
    return Decimal(value) if isinstance(value, int | float) else None
