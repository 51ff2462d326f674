"""The inputs that a resource takes by name."""

from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.modules.ai.prompt.kind import PromptResource
from telo_jupyter.plugin import Json, Resource
from telo_jupyter.runtime.execute import bridge


def has_named_inputs(resource: Resource) -> bool:
    """A model, a text kind or an agent takes a prompt instead."""
    return isinstance(resource, PromptResource) or not isinstance(resource, ChatResource)


def declared_inputs(resource: Resource) -> Json:
    """The JSON Schema of each."""
    schema = bridge.run(resource.instance.input_schema) if has_named_inputs(resource) else None
    properties = (schema or {}).get("properties", {})
    return {name: each if isinstance(each, dict) else {} for name, each in properties.items()}
