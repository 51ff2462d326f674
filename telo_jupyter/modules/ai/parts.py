"""A reply and its stream parts are two forms of one answer."""

from collections.abc import Iterable, Iterator

from telo_jupyter.errors import InvokeError, TeloError, UncodedError
from telo_jupyter.plugin import Json

DELTA_MEMBERS = {"reasoning-delta": "reasoning", "text-delta": "text"}
EXTRAS = ("logprobs", "otherChoices", "citations", "images")
_ENDING = (
    "usage",
    "finishReason",
    "notices",
    "providerData",
    "probabilities",
    "answeredBy",
    *EXTRAS,
)


def parts_of(reply: Json) -> Iterator[Json]:
    for kind, member in DELTA_MEMBERS.items():
        if reply.get(member):
            yield {"type": kind, "delta": reply[member]}
    for call in reply.get("toolCalls", ()):
        yield {"type": "tool-call", "toolCall": call}
    yield {"type": "finish", **{key: reply[key] for key in _ENDING if key in reply}}


def reply_of(parts: Iterable[Json]) -> Json:
    """Raises if the parts end in an error."""
    texts: dict[str, list[str]] = {"text": [], "reasoning": []}
    calls, ending = [], {}
    for part in parts:
        if part["type"] in DELTA_MEMBERS:
            texts[DELTA_MEMBERS[part["type"]]].append(part["delta"])
        elif part["type"] == "tool-call":
            calls.append(part["toolCall"])
        elif part["type"] == "error":
            raise error_of(part)
        else:
            ending = {key: part[key] for key in _ENDING if key in part}
    optional = {"toolCalls": calls, "reasoning": "".join(texts["reasoning"])}
    return {"text": "".join(texts["text"]), **ending, **{k: v for k, v in optional.items() if v}}


def error_of(part: Json) -> TeloError:
    error = part["error"]
    if "code" not in error:
        return UncodedError.of(error["message"])
    return InvokeError(error["code"], error["message"], error.get("data"))
