"""Whether an answer that arrived whole is good enough to keep."""

from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.chat.confidence import confidences, has_evidence, no_confidence
from telo_jupyter.plugin import Json

_TOKEN_LIMITS = {"maxtokens", "maxcompletiontokens", "maxoutputtokens"}


def fault_in(reply: Json, request: Json) -> str | None:
    """What makes it no answer, as the end of a sentence."""
    reason, schema = reply["finishReason"], request.get("schema")
    if reason == "content-filter":
        return "refused, or was stopped by a filter"
    if reason == "error":
        return "ended its answer with an error"
    if reason == "length":
        # A limit that the call itself sets would cut the next model's answer too.
        names = {name.replace("_", "").lower() for name in request.get("options") or {}}
        return None if names & _TOKEN_LIMITS else "was cut by its token limit"
    if reply.get("toolCalls"):
        return None
    if not (reply["text"].strip() or reply.get("images")):
        return "gave no text"
    try:
        if schema is not None:
            AnswerType.of(schema).read(reply["text"])
    except ValueError:
        return "gave an answer that does not fit the schema"
    return None


def is_sure(reply: Json, schema: Json, least: float, label: str) -> bool:
    """Of every choice in it. A tool call is no answer yet, and has no confidence."""
    if reply.get("toolCalls") or reply["finishReason"] == "length":
        return True
    if not has_evidence(reply):
        raise no_confidence(label)
    found, _ = confidences(schema, reply["text"], reply)
    return all(each is not None and each >= least for each in found.values())
