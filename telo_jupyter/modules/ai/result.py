"""What a call to a model gave. It fills in as parts arrive, so a view can draw it at any time."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from telo_jupyter.errors import TeloError
from telo_jupyter.modules.ai.reading.code import Block, code_blocks, joined
from telo_jupyter.modules.ai.reading.json_reply import written_value
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls.cost import Charges
from telo_jupyter.plugin.calls.usage import Usage

State = Literal["running", "finished", "interrupted", "failed"]
ToolState = Literal["queued", "waiting", "running", "done", "failed", "denied", "interrupted"]


@dataclass(frozen=True)
class Table:
    """The rows and columns of a DataFrame that a model is given, as text."""

    headers: list[str]
    rows: list[list[str]]
    total_rows: int
    total_columns: int
    #: Of a query: its whole result, as an Arrow table.
    data: Any = field(default=None, repr=False, compare=False)


@dataclass(eq=False)
class ToolRun:
    """One tool call, and what became of it."""

    id: str
    name: str
    #: `None` when the model's text was not a JSON object; `invalid_arguments` then holds it.
    arguments: Json | None
    invalid_arguments: str | None = None
    #: "waiting" is waiting for approval.
    state: ToolState = "queued"
    #: What the model is told: a text, or text and image parts with base64 `data`.
    content: str | list[Json] = ""
    #: Set when the tool returned a DataFrame.
    table: Table | None = field(default=None, repr=False)
    #: Set when the tool searched an index. They are the run's sources from `first_number` on.
    passages: list[Json] = field(default_factory=list, repr=False)
    first_number: int = field(default=1, repr=False)
    printed: str = ""
    #: What it passed to `display`, each as a media type and its data. The model sees none of it.
    displayed: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    #: It ran unasked, since the person had answered "always" to an earlier call.
    is_always_allowed: bool = field(default=False, repr=False)
    #: What befell the call besides its result, such as a server's restart. `content` starts so.
    notice: str = field(default="", repr=False)
    #: For a tool that raised: the exception's type, and the line.
    origin: str = field(default="", repr=False)
    seconds: float = field(default=0.0, repr=False)
    #: The model calls that the tool made, such as another agent's run.
    nested: list[Result] = field(default_factory=list, repr=False)
    #: Ties the buttons that approve a call to this one. The model chooses `id`, and may repeat it.
    approval_id: str = field(default="", repr=False)

    def to_call(self) -> Json:
        if self.arguments is None:
            return {"id": self.id, "name": self.name, "invalidArguments": self.invalid_arguments}
        return {"id": self.id, "name": self.name, "arguments": self.arguments}

    def to_result(self) -> Json:
        error = {} if self.state == "done" else {"error": True}
        return {"toolCallId": self.id, "name": self.name, "content": self.content, **error}


@dataclass(eq=False)
class Step:
    """One turn of the model, and the tools that it called."""

    text: str = ""
    calls: list[ToolRun] = field(default_factory=list)
    reasoning: str = field(default="", repr=False)
    usage: Usage = field(default_factory=Usage, repr=False)
    #: `None` while the model is still writing, and if it never finished.
    finish_reason: str | None = field(default=None, repr=False)
    #: Of an `Ai.Fallback`, the model that took this turn.
    answered_by: str | None = field(default=None, repr=False)
    #: Why this answer was sent back, when it did not fit the schema.
    rejected: str | None = field(default=None, repr=False)
    model_seconds: float = field(default=0.0, repr=False)
    tool_seconds: float = field(default=0.0, repr=False)
    #: The conversation up to the end of this step.
    messages: list[Json] = field(default_factory=list, repr=False)
    #: As its result's.
    keeps_system: bool = field(default=False, repr=False)

    @property
    def tool_calls(self) -> list[Json]:
        return [call.to_call() for call in self.calls]

    @property
    def tool_results(self) -> list[Json]:
        return [call.to_result() for call in self.calls]

    def to_dict(self) -> Json:
        return {"text": self.text, "toolCalls": self.tool_calls, "toolResults": self.tool_results}

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]


@dataclass(eq=False, repr=False)
class Result:
    """An answer, whole or as far as it came."""

    #: The resource that was called.
    name: str
    #: The model's own name, such as `gpt-4o-mini`. Of an `Ai.Fallback`, the resource that answered.
    model: str = ""
    state: State = "running"
    #: Of the latest turn, like `reasoning`.
    text: str = ""
    reasoning: str = ""
    #: Of the latest turn: each token as `{token, logprob, top}`, and the further answers of `n`.
    logprobs: list[Json] = field(default_factory=list)
    other_choices: list[Json] = field(default_factory=list)
    #: Of the latest turn, if its choices were scored: `{field?, value, probability}`.
    probabilities: list[Json] = field(default_factory=list)
    #: Of all turns: the sources that the model named, and the pictures that it made.
    citations: list[Json] = field(default_factory=list)
    images: list[Json] = field(default_factory=list)
    #: The passages that the model was given by `context` or a search tool. [1] cites the first.
    sources: list[Json] = field(default_factory=list)
    #: Summed over its own turns. A nested agent's result has its own.
    usage: Usage = field(default_factory=Usage)
    #: Whether `usage` lacks a turn that was cut off, or that reported no tokens.
    has_uncounted_turns: bool = False
    #: One of Telo's finish reasons, or `None` while there is none.
    finish_reason: str | None = None
    #: The conversation, the answer included.
    messages: list[Json] = field(default_factory=list)
    #: Its system text came from a call, so it holds for follow-ups, over a resource's own.
    keeps_system: bool = False
    error: TeloError | None = None
    #: The answer as data, when it was asked for with a schema.
    value: Any = None
    typed: bool = False
    #: If it was asked for: a number where `value` is a choice, else one for each field that is.
    confidence: Any = None
    #: Every turn of the model, the last one included.
    iterations: list[Step] = field(default_factory=list)
    #: Set for an agent's run, and only for that.
    max_steps: int | None = None
    #: The limit, "maxSteps" or "maxTotalTokens", that ended an agent's run before its answer.
    stopped_by: str | None = None
    #: What the run had to do without, such as a tool that the model could not be offered.
    notices: list[str] = field(default_factory=list)
    #: Whether every turn so far came from a recording.
    replayed: bool = False
    #: Recording is on, so the saved form must hold nothing that differs between runs.
    stable: bool = False
    #: The calls that reached a model, those of its tools included. Replayed ones are not in it.
    charges: Charges = field(default_factory=Charges)
    #: How Telo's stream reports this failure, where it does so by a last part and not by raising.
    error_part: Json | None = None
    #: The usage's `unit` and `total`, where the model gave its own.
    given_totals: Json = field(default_factory=dict)
    #: The variable of `--into`, by which a view names this result.
    variable: str | None = None

    @property
    def steps(self) -> list[Step]:
        """An agent's turns that called tools, as in Telo."""
        return [step for step in self.iterations if step.calls] if self.max_steps else []

    @property
    def tool_calls(self) -> list[Json]:
        """The calls that the last turn asked for."""
        return self.iterations[-1].tool_calls if self.iterations else []

    @property
    def code(self) -> str:
        """The answer's code. It is empty if there is none, or if the answer was cut in it."""
        return joined(self.code_blocks)

    @property
    def code_blocks(self) -> list[Block]:
        is_whole = self.state == "finished" and self.finish_reason in ("stop", "other")
        return code_blocks(self.text, is_whole=is_whole)

    @property
    def cost(self) -> float | None:
        """The estimated price in US dollars, or `None` where it is unknown."""
        return 0.0 if self.replayed and not self.charges else self.charges.estimate().total

    @property
    def is_empty(self) -> bool:
        """Whether nothing has arrived from the model."""
        return not any(s.text or s.reasoning or s.calls or s.finish_reason for s in self.iterations)

    def ending(self) -> Json:
        """The members of the `finish` part."""
        usage = self.usage.to_dict()
        if "totalTokens" in usage:
            usage |= {"unit": "tokens", "total": usage["totalTokens"]} | self.given_totals
        extras = {
            "answeredBy": self.iterations and self.iterations[-1].answered_by,
            "logprobs": self.logprobs,
            "probabilities": self.probabilities,
            "otherChoices": self.other_choices,
            "citations": self.citations,
            "images": self.images,
            "sources": self.sources,
        }
        return {
            **({"usage": usage} if usage else {}),
            "finishReason": self.finish_reason,
            **({} if self.confidence is None else {"confidence": self.confidence}),
            **({"stoppedBy": self.stopped_by} if self.stopped_by else {}),
            **{name: value for name, value in extras.items() if value},
            **({"notices": self.notices} if self.notices else {}),
        }

    def to_dict(self) -> Json:
        """Telo's wire shape."""
        wire = {"text": self.text, **self.ending()}
        if self.max_steps:
            wire["steps"] = [step.to_dict() for step in self.steps]
        elif self.tool_calls:
            wire["toolCalls"] = self.tool_calls
        if self.reasoning:
            wire["reasoning"] = self.reasoning
        if self.typed and self.state == "finished" and not self.stopped_by:
            wire["value"] = self._value_as_json()
        if self.error:
            wire["error"] = self.error.to_dict()
        return wire

    def _value_as_json(self) -> Any:
        try:
            return to_jsonable_python(self.value, by_alias=True)
        except Exception:
            # A computed field or a serializer raised. What the model wrote is still the answer.
            return written_value(self.text)

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __contains__(self, part: object) -> bool:
        raise TypeError("To search an answer, write `... in result.text`.")

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        state = self.finish_reason if self.state == "finished" else self.state
        return f"<Result of {self.name}, {state}: {self.text!r}>"
