"""Telo's AI shapes, and the checks on what goes into a provider and what comes out of one."""

from functools import cache
from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Discriminator, Field, Tag, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from telo_jupyter.errors import InvokeError, did_you_mean
from telo_jupyter.plugin import Json, dotted

Count = Annotated[int, Field(ge=0)]
FinishReason = Literal["stop", "length", "content-filter", "error", "tool-calls", "other"]


class Closed(TypedDict):
    """A shape that takes no other members."""

    __pydantic_config__ = ConfigDict(extra="forbid", strict=True)  # type: ignore[misc]


class TextPart(Closed):
    type: Literal["text"]
    text: str


class ImagePart(Closed):
    type: Literal["image"]
    data: bytes | str
    mediaType: str


class FilePart(Closed):
    type: Literal["file"]
    data: bytes | str
    mediaType: Literal["application/pdf"]
    name: str


def _form_of(content: Any) -> str | None:
    return (
        "<text>" if isinstance(content, str) else "<parts>" if isinstance(content, list) else None
    )


ContentPart = Annotated[TextPart | ImagePart | FilePart, Discriminator("type")]
Parts = Annotated[list[ContentPart], Field(min_length=1)]
Content = Annotated[
    Annotated[str, Tag("<text>")] | Annotated[Parts, Tag("<parts>")],
    Discriminator(
        _form_of,
        custom_error_type="content",
        custom_error_message="Input should be a string or a list of parts",
    ),
]


class ToolCall(Closed):
    id: NotRequired[str | None]
    name: str
    arguments: NotRequired[Json]
    invalidArguments: NotRequired[str]
    providerData: NotRequired[Json]


class Message(Closed):
    role: Literal["system", "user", "assistant", "tool"]
    content: Content
    toolCalls: NotRequired[list[ToolCall]]
    toolCallId: NotRequired[str]
    providerData: NotRequired[Json]


class ToolHints(Closed):
    """What a provider knows of a tool's effects. The model is not told."""

    readOnly: NotRequired[bool]
    destructive: NotRequired[bool]


class ToolDefinition(Closed):
    name: Annotated[str, Field(min_length=1)]
    description: NotRequired[str]
    parameters: Json
    hints: NotRequired[ToolHints]


class Usage(Closed):
    promptTokens: Count
    completionTokens: Count
    totalTokens: Count
    cachedTokens: NotRequired[Count]
    cacheWriteTokens: NotRequired[Count]
    reasoningTokens: NotRequired[Count]
    unit: NotRequired[str]
    total: NotRequired[float]


class Pricing(Closed):
    model: NotRequired[str]
    address: NotRequired[str]
    vendor: NotRequired[str]
    free: NotRequired[bool]
    input_price: NotRequired[float]
    output_price: NotRequired[float]


class Request(Closed):
    messages: list[Message]
    options: NotRequired[Json]
    tools: NotRequired[list[ToolDefinition]]
    schema: NotRequired[Json]
    #: The reply should have `probabilities` or `logprobs`.
    confidence: NotRequired[bool]


class Inputs(Closed):
    prompt: NotRequired[Content]
    messages: NotRequired[list[Message]]
    system: NotRequired[str]
    options: NotRequired[Json]
    schema: NotRequired[Any]
    confidence: NotRequired[bool]


class ModelInputs(Inputs):
    tools: NotRequired[list[ToolDefinition]]


class Token(Closed):
    token: str
    logprob: float


class ChosenToken(Token):
    #: The likeliest tokens at its place.
    top: list[Token]


class Probability(Closed):
    #: Left out where the answer is itself the choice.
    field: NotRequired[str]
    value: Any
    probability: Annotated[float, Field(ge=0, le=1)]


class Citation(Closed, total=False):
    url: str
    title: str
    quote: str
    page: Count
    start: Count
    end: Count


class GeneratedImage(Closed):
    type: Literal["image"]
    data: NotRequired[str]
    mediaType: NotRequired[str]
    url: NotRequired[str]


class _Outcome(Closed):
    finishReason: FinishReason
    logprobs: NotRequired[list[ChosenToken]]
    citations: NotRequired[list[Citation]]
    images: NotRequired[list[GeneratedImage]]


class Choice(_Outcome):
    text: str
    toolCalls: NotRequired[list[ToolCall]]
    reasoning: NotRequired[str]


class _Ending(_Outcome):
    usage: NotRequired[Usage]
    #: For the person: what the provider could not do as it was asked.
    notices: NotRequired[list[str]]
    providerData: NotRequired[Json]
    probabilities: NotRequired[list[Probability]]
    #: The name of the resource that answered, where the request was passed on to another.
    answeredBy: NotRequired[str]
    otherChoices: NotRequired[list[Choice]]


class Reply(Choice, _Ending):
    pass


class Delta(Closed):
    type: Literal["text-delta", "reasoning-delta"]
    delta: str


class ToolCallPart(Closed):
    type: Literal["tool-call"]
    toolCall: ToolCall


class Finish(_Ending):
    type: Literal["finish"]


class Failure(Closed):
    message: str
    code: NotRequired[str]
    data: NotRequired[Any]


class ErrorPart(Closed):
    type: Literal["error"]
    error: Failure


StreamPart = Annotated[Delta | ToolCallPart | Finish | ErrorPart, Discriminator("type")]
ToolList = list[ToolDefinition]


_UNION_TAGS = {"<text>", "<parts>", "bytes", "str"}
_PART_TYPES = {
    "text",
    "image",
    "file",
    "text-delta",
    "reasoning-delta",
    "tool-call",
    "finish",
    "error",
}
_MEMBERS = {
    member
    for shape in (ModelInputs, Reply, Message, Usage, ToolCall, ToolDefinition, ImagePart, Delta)
    for member in shape.__annotations__
}


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def fault_in(shape: Any, value: Any) -> str | None:
    """The first members of `value` that do not fit, by name and never by value."""
    try:
        _adapter(shape).validate_python(value, strict=True)
    except ValidationError as error:
        faults = (
            _describe(each["loc"], each["type"], each["msg"], value) for each in error.errors()
        )
        return "; ".join(list(dict.fromkeys(faults))[:3])
    return None


def _describe(location: tuple[Any, ...], kind: str, message: str, node: Any) -> str:
    path = []
    tag_seen = False
    for step in location:
        is_tag = isinstance(node, dict) and node.get("type") == step and step in _PART_TYPES
        if (is_tag and not tag_seen) or step in _UNION_TAGS:
            tag_seen = is_tag
            continue
        tag_seen = False
        path.append(step)
        present = isinstance(node, list) or (isinstance(node, dict) and step in node)
        node = node[step] if present else None
    name = f"'{dotted(path)}'" if path else "it"
    if kind == "missing":
        return f"{name} is missing"
    if kind == "extra_forbidden":
        hint = did_you_mean(str(path[-1]), _MEMBERS - {path[-1]}).replace(" Did", "did", 1)
        return f"{name} is not expected ({hint})" if hint else f"{name} is not expected"
    if message.startswith("Input should"):
        return name + message.removeprefix("Input").replace("a valid ", "a ").replace(
            "a int", "an int"
        )
    return f"{name}: {message}"


def check_inputs(shape: Any, inputs: Any, label: str) -> None:
    if fault := fault_in(shape, inputs):
        raise InvokeError("ERR_INPUT_INVALID", f"The inputs of {label} do not fit: {fault}.")


def violation(label: str, what: str) -> InvokeError:
    return InvokeError("ERR_CONTRACT_VIOLATION", f"{label} broke its contract: {what}.")


def check_output(shape: Any, value: Any, label: str, where: str) -> None:
    if fault := fault_in(shape, value):
        raise violation(label, f"in {where}, {fault}")
