"""From a prompt's named inputs to the ordinary inputs of a chat."""

from dataclasses import dataclass
from typing import Any

from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.chat.inputs import chat_inputs
from telo_jupyter.modules.ai.content.prompts import PromptReader
from telo_jupyter.modules.ai.content.values import Content, joined
from telo_jupyter.modules.ai.prompt.inputs import INPUTS, Inputs, how_to_give
from telo_jupyter.plugin import Expression, ExpressionError, Json, as_text, compact_json

#: A text with places to fill: what stays as it is, and each `${{ }}` that reads an input.
Pieces = list[str | Expression]


@dataclass(frozen=True)
class Inserted:
    """An input that is content parts already. A plain list would be written as JSON."""

    parts: list[Json]


@dataclass(frozen=True)
class _Untouched:
    value: Any


def as_input(content: Any) -> Any:
    return Inserted(content) if isinstance(content, list) else content


@dataclass(frozen=True)
class Example:
    inputs: Json
    #: As JSON.
    output: Any


@dataclass(frozen=True)
class Template:
    """A prompt as of now. It serves any number of calls, and needs no event loop."""

    inputs: Inputs
    question: Pieces
    #: `None` unless the system text reads an input.
    system: Pieces | None
    #: What the pieces read besides `inputs`, such as `variables`.
    scope: Json
    examples: list[Example]
    answer_type: AnswerType | None

    def fill(self, inputs: Json, reader: PromptReader) -> Json:
        """Call it on the thread that made the values, as a figure requires."""
        values, rest = self.inputs.split(inputs)
        if is_follow_up(values, rest):
            return chat_inputs(rest, reader)
        if "prompt" in rest:
            values[self.inputs.for_the_prompt(values)] = as_input(reader.prompt(rest.pop("prompt")))
        if lacking := self.inputs.lacking(values):
            message = f"{self.inputs.label} needs the input '{lacking[0]}'. "
            if lacking[0] in (inputs.get(INPUTS) or inputs):
                raise InvokeError("ERR_MISSING_VALUE", message + "Its value is missing.")
            raise InvokeError("ERR_INVALID_INPUT", message + how_to_give(lacking[0]))
        if self.system is not None and "system" not in rest:
            rest["system"] = self._system_text(self.system, values, reader)
        asked = {"role": "user", "content": self._content(self.question, values, reader)}
        filled = chat_inputs({**rest, "messages": [*rest.get("messages", ()), asked]}, reader)
        return {**filled, "messages": self._with_examples(filled["messages"], reader)}

    def _with_examples(self, messages: list[Json], reader: PromptReader) -> list[Json]:
        """As earlier turns, after the system text. A conversation holds them once."""
        turns: list[Json] = []
        write = compact_json if self.answer_type else _plain_answer
        for example in self.examples:
            question = self._content(self.question, example.inputs, reader)
            turns.append({"role": "user", "content": question})
            turns.append({"role": "assistant", "content": write(example.output)})
        start = int(isinstance(messages[0], dict) and messages[0].get("role") == "system")
        if messages[start : start + len(turns)] == turns:
            return messages
        return [*messages[:start], *turns, *messages[start:]]

    def _system_text(self, pieces: Pieces, values: Json, reader: PromptReader) -> str:
        text = self._content(pieces, values, reader)
        if not isinstance(text, str):
            message = f"The system text of {self.inputs.label} takes no image or PDF."
            raise InvokeError("ERR_INVALID_INPUT", f"{message} Put it in the template.")
        return text

    def _content(self, pieces: Pieces, values: Json, reader: PromptReader) -> Content:
        inputs = {name: self._in_scope(name, value) for name, value in values.items()}
        scope = {**self.scope, INPUTS: inputs}
        return joined(
            [each if isinstance(each, str) else self._value(each, scope, reader) for each in pieces]
        )

    def _in_scope(self, name: str, value: Any) -> Any:
        """An expression would turn a named tuple into a list, and does not know NumPy's numbers."""
        if name in self.inputs.texts:
            return value if isinstance(value, str | Inserted) else _Untouched(value)
        is_number = type(value).__module__ == "numpy" and value.dtype.kind in "biuf"
        return value.tolist() if is_number else value

    def _value(self, expression: Expression, scope: Json, reader: PromptReader) -> Content:
        place = f"{expression} of {self.inputs.label}"
        try:
            value = expression.evaluate(scope)
            if isinstance(value, Inserted):
                return value.parts
            if isinstance(value, _Untouched):
                return reader.content(value.value, place)
            if isinstance(value, str | bool | None):
                return as_text(value)
            return reader.content(value, place)
        except ExpressionError as error:
            message = f"{place} failed. {error}"
        except (TeloError, TypeError, ValueError) as error:
            message = f"{place} cannot be sent: {error}"
        raise InvokeError("ERR_PROMPT_EXPRESSION", message)


def is_follow_up(values: Json, rest: Json) -> bool:
    """A conversation that goes on with no input is sent as it is, without the template."""
    return not values and ("after" in rest or "messages" in rest)


def _plain_answer(output: Any) -> str:
    return output if isinstance(output, str) else compact_json(output)
