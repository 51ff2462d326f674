"""`-i NAME=VALUE`: an input of an `Ai.Prompt`, or of anything else that declares its inputs."""

import re
from functools import partial
from typing import Any

from telo_jupyter.api.inputs import declared_inputs, has_named_inputs
from telo_jupyter.errors import did_you_mean
from telo_jupyter.modules.ai.prompt.inputs import INPUTS
from telo_jupyter.modules.ai.prompt.kind import PromptResource
from telo_jupyter.modules.ai.prompt.template import as_input
from telo_jupyter.notebook.magics.context import MagicContext
from telo_jupyter.notebook.magics.shared.prompts import Template
from telo_jupyter.notebook.syntax import Line, option_value, usage_error
from telo_jupyter.plugin import Json, Resource


def named_inputs(
    resource: Resource, line: Line, context: MagicContext, *, for_rows: bool = False
) -> Json:
    """The keywords that the line's `-i` give. `for_rows`, a value may be a function of `row`."""
    is_prompt = isinstance(resource, PromptResource)
    if "-i" in line.options and not has_named_inputs(resource):
        raise usage_error(f"{resource.label} has no named inputs. -i is for an Ai.Prompt.")
    values: Json = {}
    declared = declared_inputs(resource) if "-i" in line.options else {}
    for name, text in typed_inputs(line).items():
        if declared and name not in declared:
            hint = did_you_mean(name, declared) or f" Its inputs are {', '.join(declared)}."
            raise usage_error(f"{resource.label} has no input '{name}'.{hint}")
        if "--raw" in line.options or "${{" not in text:
            is_text = declared.get(name, {}).get("type") == "string"
            values[name] = text if is_text else option_value(name, text, "-i")
            continue
        template = Template(text, context)
        if for_rows and re.search(r"\brow\b", text):
            values[name] = partial(_value_for_row, template)
        elif for_rows and is_prompt:
            # As a function, so that a text is not refused for being a column's name.
            values[name] = partial(_constant, _value(template))
        else:
            values[name] = _value(template)
    return {INPUTS: values} if is_prompt else values


def typed_inputs(line: Line) -> dict[str, str]:
    """The text after each `-i NAME=`."""
    typed: dict[str, str] = {}
    for name, _, text in (pair.partition("=") for pair in line.options.get("-i", ())):
        if name in typed:
            raise usage_error(f"-i {name} is given twice.")
        typed[name] = text
    return typed


def _value(template: Template, **more: Any) -> Any:
    """A lone `${{ }}` gives its value as it is, so that a number stays one."""
    return template.value(**more) if template.is_one_value else as_input(template.fill(**more))


def _value_for_row(template: Template, row: Any) -> Any:
    return _value(template, row=row)


def _constant(value: Any, row: Any) -> Any:
    return value
