"""Which failures go on to the next model, and when a failing model is left alone."""

from time import monotonic

from telo_jupyter.errors import ERR_AUTHENTICATION, ERR_NO_CONFIDENCE, TeloError
from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.chat.question import token_limit
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import LONGEST_WAIT_WITH_A_FALLBACK
from telo_jupyter.plugin.calls.budget import ERR_MAX_COST

#: Mistakes in the setup or in the call. Hidden, they would send every row to the next model.
_MISTAKES = {
    ERR_AUTHENTICATION,
    ERR_NO_CONFIDENCE,
    "ERR_CONTRACT_VIOLATION",
    "ERR_INPUT_INVALID",
    "ERR_INVALID_CONFIG",
    "ERR_INVALID_ENVIRONMENT",
    "ERR_INVALID_INPUT",
    "ERR_INVALID_REFERENCE",
    "ERR_INVALID_SCHEMA",
    "ERR_MANIFEST_VALIDATION_FAILED",
    "ERR_MISSING_EXTRA",
    "ERR_MODEL_NOT_FOUND",
    "ERR_TARGET_NOT_FOUND",
}
#: These end the run, whichever model is next.
_ENDINGS = {
    ERR_MAX_COST,
    "ERR_INVOKE_CANCELLED",
    "ERR_PRICE_UNKNOWN",
    "ERR_RECORDING_FILE",
    "ERR_RECORDING_MISS",
    "ERR_USAGE_UNKNOWN",
}
_OF_THE_REQUEST = ("ERR_CONTEXT_LENGTH", "ERR_INVALID_INPUT")
_REFUSALS = (400, 403, 413, 422)

FAILURES_BEFORE_COOLDOWN = 3
COOLDOWN_SECONDS = 30.0


def should_fall_back(error: TeloError) -> bool:
    # Such as an image for a model that reads only text.
    is_beyond_the_model = error.code == "ERR_INVALID_INPUT" and bool(
        _data(error).keys() & {"status", "lacks"}
    )
    return is_beyond_the_model or error.code not in _MISTAKES | _ENDINGS


def fault_in(reply: Json, request: Json) -> str | None:
    """What makes a whole reply no answer, as the end of a sentence."""
    reason, schema = reply["finishReason"], request.get("schema")
    if reason == "content-filter":
        return "refused, or was stopped by a filter"
    if reason == "error":
        return "ended its answer with an error"
    if reason == "length":
        # A limit that the call itself sets would cut the next model's answer too.
        return None if token_limit(request.get("options") or {}) else "was cut by its token limit"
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


class CircuitBreaker:
    """A model that keeps failing is skipped for a while. Then one call alone tries it."""

    def __init__(self) -> None:
        self._failures = 0
        self._cooldown_ends = 0.0
        self._latest: TeloError | None = None

    def reason_to_skip(self) -> TeloError | None:
        """The failure for which it is skipped, or `None` if it is to be asked now."""
        if self._failures < FAILURES_BEFORE_COOLDOWN:
            return None
        if monotonic() < self._cooldown_ends:
            return self._latest
        self._cooldown_ends = monotonic() + COOLDOWN_SECONDS
        return None

    def answered(self) -> None:
        self._failures = 0

    def failed(self, error: TeloError) -> None:
        data = _data(error)
        if error.code in _OF_THE_REQUEST or data.get("status") in _REFUSALS:
            return
        asked_wait = data["retryAfter"] if isinstance(data.get("retryAfter"), int | float) else 0
        is_long = asked_wait > LONGEST_WAIT_WITH_A_FALLBACK
        self._failures += FAILURES_BEFORE_COOLDOWN if is_long else 1
        self._cooldown_ends = monotonic() + max(COOLDOWN_SECONDS, asked_wait)
        self._latest = error


def _data(error: TeloError) -> Json:
    return error.data if isinstance(error.data, dict) else {}
