"""The inputs of a prompt, which are the names that its texts read."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from telo_jupyter.errors import InvokeError, did_you_mean
from telo_jupyter.plugin import Expression, Json

#: The keyword that holds a template's inputs apart from the call's own keywords.
INPUTS = "inputs"
#: What any call takes. Where a template reads one of these names, the keyword is its input.
CALL_KEYWORDS = ("prompt", "messages", "system", "options", "schema", "after", "confidence")


@dataclass(frozen=True)
class Inputs:
    label: str
    #: In the order in which the texts read them.
    names: tuple[str, ...]
    #: Those that no `has(inputs.NAME)` or `inputs.?NAME` tests for.
    required: tuple[str, ...]
    #: Those that are only ever inserted as they are.
    texts: frozenset[str]

    @classmethod
    def read_by(cls, label: str, *texts: Any) -> "Inputs":
        names: list[str] = []
        optional, computed = set[str](), set[str]()
        for expression in expressions_in(*texts):
            read = [name for root, name in expression.reads() if root == INPUTS and name]
            tested = [name for root, name in expression.tests() if root == INPUTS and name]
            names += read + tested
            optional.update(tested)
            if not re.fullmatch(r"\$\{\{ inputs(\.\w+|\[[^\[\]]+\]) \}\}", str(expression)):
                computed.update(read + tested)
        unique = tuple(dict.fromkeys(names))
        required = tuple(name for name in unique if name not in optional)
        return cls(label, unique, required, frozenset(unique) - computed)

    def schema(self) -> Json:
        return {
            "type": "object",
            "properties": {n: {"type": "string"} if n in self.texts else {} for n in self.names},
            "required": list(self.required),
            "additionalProperties": False,
        }

    def split(self, given: Json) -> tuple[Json, Json]:
        """A call's keywords as the template's inputs, and the rest. `None` leaves one out."""
        rest = {name: value for name, value in given.items() if value is not None}
        if INPUTS in rest:
            values = rest.pop(INPUTS)
            if not isinstance(values, dict):
                message = f"'inputs' takes the inputs of {self.label} by name, as a dict."
                raise InvokeError("ERR_INVALID_INPUT", message)
        else:
            values = {name: rest.pop(name) for name in self.names if name in rest}
        unknown = [name for name in values if name not in self.names]
        unknown += [name for name in rest if name not in CALL_KEYWORDS]
        if unknown:
            raise InvokeError("ERR_INVALID_INPUT", self.no_such(unknown[0]))
        return {name: value for name, value in values.items() if value is not None}, rest

    def no_such(self, name: Any) -> str:
        if name in self.names:
            return f"Put '{name}' in 'inputs', with the other inputs of {self.label}."
        listed = f" Its inputs are {', '.join(self.names)}." if self.names else " It has none."
        hint = did_you_mean(str(name), self.names) or listed
        return f"{self.label} has no input '{name}'.{hint}"

    def lacking(self, given: Collection[Any]) -> list[str]:
        return [name for name in self.required if name not in given]

    def still_open(self, given: Collection[Any]) -> list[str]:
        """Where a value with no name may go."""
        return self.lacking(given) or [name for name in self.names if name not in given]

    def for_the_prompt(self, given: Collection[Any]) -> str:
        """The input that a call's `prompt` stands for."""
        names = self.still_open(given)
        if len(names) == 1:
            return names[0]
        if names:
            message = f"{self.label} has the inputs {', '.join(names)}. {how_to_give(names[0])}"
        else:
            message = (
                f"{self.label} has no input left that the prompt could fill. "
                'Quote a value that has spaces, as in -i language="Old Norse".'
            )
        raise InvokeError("ERR_INVALID_INPUT", message)


def how_to_give(name: str) -> str:
    return f"In a magic, write -i {name}=VALUE. In Python, give the keyword {name}=..."


def expressions_in(*texts: Any) -> Iterator[Expression]:
    """Each `${{ }}` of these fields by itself."""
    for text in texts:
        if isinstance(text, Expression):
            yield from (part for part in text.parts() if isinstance(part, Expression))
