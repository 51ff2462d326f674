"""A call's keywords, as Python code gives them, in the form that a chat takes."""

import warnings

from telo_jupyter.modules.ai.chat.question import continuing
from telo_jupyter.modules.ai.content.prompts import PromptReader
from telo_jupyter.plugin import Json, Resource


def prompt_reader(resource: Resource) -> PromptReader:
    def warn(message: str) -> None:
        # With no registry, a warning is shown again when its cell is run again.
        warnings.warn_explicit(message, UserWarning, f"<{resource.name}>", 0)

    return PromptReader(resource.instance.protected, warn)


def chat_inputs(inputs: Json, reader: PromptReader) -> Json:
    """In Python, `None` is how an optional argument is left out."""
    given = {key: value for key, value in inputs.items() if value is not None}
    for name in given.keys() & {"prompt", "system"}:
        given[name] = reader.prompt(given[name])
    return continuing(given.pop("after"), given) if "after" in given else given
