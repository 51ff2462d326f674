"""The mistakes in a prompt's declaration that its fields' types do not show."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.prompt.inputs import INPUTS, Inputs, expressions_in
from telo_jupyter.plugin import (
    Expression,
    ExpressionError,
    FieldPath,
    Map,
    Mistakes,
    compact_json,
    locate,
    walk,
)

#: How other template languages name a value: {review}, {{ review }}, ${review}.
_PLACEHOLDER = re.compile(r"(?<![\w\\^{])\$?\{\{? *(?:inputs\.|row\.)?([^\W\d]\w*) *\}\}?")


def check_prompt(fields: Map, mistakes: Mistakes) -> None:
    def report(path: FieldPath, message: str) -> None:
        mistakes.add("SCHEMA_VIOLATION", message, locate(fields, path)[1])

    for name in ("system", "template"):
        if not isinstance(fields.get(name), str | Expression | None):
            report((name,), f"{name} must be a text. Put it in quotes.")
    # The runtime reports an expression that is not valid.
    with suppress(ExpressionError):
        inputs = Inputs.read_by("The template", fields.get("system"), fields.get("template"))
        for path, message in _faults_of_texts(fields, inputs):
            report(path, message)
        # In a definition's `base`, the texts may yet come from `self`.
        examples = fields.get("examples") if inputs.names else None
        shown = of_examples(inputs, fields.get("template"))
        for index, example in enumerate(examples if isinstance(examples, list) else ()):
            if isinstance(example, Map) and (
                fault := _example_fault(example, shown, fields.get("schema"))
            ):
                report(("examples", index, fault[0]), f"examples[{index}]: {fault[1]}")


def of_examples(inputs: Inputs, template: Any) -> Inputs:
    """An example has no system text of its own, so it need not give what only that reads."""
    asked = Inputs.read_by(inputs.label, template).names
    return replace(inputs, required=tuple(name for name in inputs.required if name in asked))


def inputs_fault(given: dict[str, Any], inputs: Inputs) -> str | None:
    if unknown := [name for name in given if name not in inputs.names]:
        return inputs.no_such(unknown[0])
    if lacking := inputs.lacking(given):
        return f"It lacks the input '{lacking[0]}'."
    return None


def output_fault(output: Any, answer_type: AnswerType | None) -> str | None:
    try:
        if answer_type:
            answer_type.read_strictly(compact_json(output))
    except ValueError as error:
        return f"Its output does not fit the schema: {error}."
    return None


def _faults_of_texts(fields: Map, inputs: Inputs) -> Iterator[tuple[FieldPath, str]]:
    template = fields.get("template")
    if isinstance(template, str) and "${{" in template:
        message = "A template from !include-text or !literal is not filled in. Write it here."
        yield ("template",), message
    elif isinstance(template, str) and (found := _PLACEHOLDER.search(template)):
        meant = f"${{{{ inputs.{found[1]} }}}}"
        yield ("template",), f"{found[0]} would be sent as it is. For an input, write {meant}"
    elif "template" in fields and not str(template or "").strip():
        yield ("template",), 'template is empty. Write one, as in "Review: ${{ inputs.review }}"'
    for name in ("system", "template"):
        for expression in expressions_in(fields.get(name)):
            is_tested = any(root == INPUTS for root, _ in expression.tests())
            if (INPUTS, None) in expression.reads() and not is_tested:
                yield (name,), "Name each input that is read, as in ${{ inputs.review }}"
    if INPUTS in inputs.names:
        yield ("template",), "An input cannot be named 'inputs'. Choose another name."


def _example_fault(example: Map, inputs: Inputs, schema: Any) -> tuple[str, str] | None:
    """What only a call can know, such as a `python:` schema, is checked before the first one."""
    given = example.get("inputs")
    if isinstance(given, dict) and (fault := inputs_fault(given, inputs)):
        return "inputs", fault
    output = example.get("output")
    is_known = not any(isinstance(node, Expression) for _, node in walk([schema, output]))
    if "output" in example and isinstance(schema, dict) and is_known:
        # A schema that is not valid has its own report.
        with suppress(InvokeError, TypeError):
            if fault := output_fault(output, AnswerType.of(schema)):
                return "output", fault
    return None
