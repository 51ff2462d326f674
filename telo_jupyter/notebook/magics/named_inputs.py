"""`-i NAME=VALUE`: an input of an `Ai.Prompt`, or of anything else that declares its inputs."""

import re
from functools import partial
from typing import Any

from telo_jupyter.errors import did_you_mean
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.modules.ai.prompt.inputs import INPUTS
from telo_jupyter.modules.ai.prompt.kind import PromptResource
from telo_jupyter.modules.ai.prompt.template import as_input
from telo_jupyter.notebook.magics.context import MagicContext
from telo_jupyter.notebook.magics.prompts import Template
from telo_jupyter.notebook.syntax import Line, option_value, usage_error
from telo_jupyter.plugin import Json, Resource
from telo_jupyter.runtime.execute import bridge


def named_inputs(
    resource: Resource, line: Line, context: MagicContext, *, for_rows: bool = False
) -> Json:
    """The keywords that the line's `-i` give. `for_rows`, each `${{ }}` is a function of `row`."""
    is_prompt = isinstance(resource, PromptResource)
    if "-i" in line.options and isinstance(resource, ChatResource) and not is_prompt:
        raise usage_error(f"{resource.label} has no named inputs. -i is for an Ai.Prompt.")
    values: Json = {}
    declared = declared_inputs(resource) if "-i" in line.options else {}
    for pair in line.options.get("-i", ()):
        name, _, text = pair.partition("=")
        if name in values:
            raise usage_error(f"-i {name} is given twice.")
        if declared and name not in declared:
            hint = did_you_mean(name, declared) or f" Its inputs are {', '.join(declared)}."
            raise usage_error(f"{resource.label} has no input '{name}'.{hint}")
        if "--raw" in line.options or "${{" not in text:
            is_text = declared.get(name, {}).get("type") == "string"
            values[name] = text if is_text else option_value(name, text, "-i")
            continue
        value = partial(_value, Template(text, context))
        if not for_rows:
            values[name] = value()
        elif re.search(r"\brow\b", text):
            values[name] = lambda row, value=value: value(row=row)
        else:
            values[name] = lambda row, constant=value(): constant  # noqa: B008
    return {INPUTS: values} if is_prompt else values


def declared_inputs(resource: Resource) -> Json:
    """The JSON Schema of each."""
    schema = bridge.run(resource.instance.input_schema) or {}
    properties = schema.get("properties", {})
    return {name: each if isinstance(each, dict) else {} for name, each in properties.items()}


def _value(template: Template, **more: Any) -> Any:
    """A lone `${{ }}` gives its value as it is, so that a number stays one."""
    return template.value(**more) if template.is_one_value else as_input(template.fill(**more))
