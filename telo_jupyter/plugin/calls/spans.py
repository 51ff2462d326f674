"""OpenTelemetry spans under the GenAI conventions. Without an SDK, none is made."""

from __future__ import annotations

import os
import sys
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from telo_jupyter.errors import TeloError
from telo_jupyter.manifest.json_text import compact_json, well_formed
from telo_jupyter.manifest.nodes import map_texts
from telo_jupyter.plugin.values import Json
from telo_jupyter.secrets.masking import redact

if TYPE_CHECKING:
    from opentelemetry import trace

_CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def is_tracing() -> bool:
    # Whoever has set up an SDK has imported the API, so nobody else waits for that import.
    if "opentelemetry.trace" not in sys.modules:
        return False
    from opentelemetry import trace

    provider = trace.get_tracer_provider()
    return not isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)


class Span:
    """A child of the current span. Make one only if `is_tracing()`, and use it in a `with`."""

    def __init__(
        self,
        operation: str,
        subject: str,
        attributes: Json,
        protected: Callable[[], Sequence[str]],
        *,
        is_client: bool = False,
    ) -> None:
        from opentelemetry import trace

        self._protected = protected
        self._span: trace.Span = trace.get_tracer("telo_jupyter").start_span(
            self._without_secrets(f"{operation} {subject}"),
            kind=trace.SpanKind.CLIENT if is_client else trace.SpanKind.INTERNAL,
            attributes=self._checked({"gen_ai.operation.name": operation, **attributes}),
        )
        is_asked_for = os.environ.get(_CONTENT_VARIABLE, "").strip().lower()
        self.takes_content = self._span.is_recording() and is_asked_for in (
            "true",
            "span_only",
            "span_and_event",
        )

    def __enter__(self) -> Span:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, TeloError):
            self.fail(error.code, error.message)
        elif isinstance(error, Exception):
            self.fail(type(error).__name__, str(error))
        elif error is not None and not isinstance(error, GeneratorExit):
            self.fail("interrupted")
        self._span.end()

    def set(self, attributes: Json) -> None:
        """`None` leaves one out."""
        self._span.set_attributes(self._checked(attributes))

    def set_content(self, attributes: Json) -> None:
        """What people and models wrote. It is dropped unless the user has asked for it."""
        if self.takes_content:
            given = self._checked(attributes).items()
            self.set({k: v if isinstance(v, str) else compact_json(v) for k, v in given})

    def fail(self, code: str, message: str = "") -> None:
        """A message may quote a prompt, so it counts as content."""
        from opentelemetry.trace import StatusCode

        self.set({"error.type": code})
        description = self._without_secrets(message) if self.takes_content else None
        self._span.set_status(StatusCode.ERROR, description)

    @contextmanager
    def as_parent(self) -> Iterator[None]:
        from opentelemetry import trace

        with trace.use_span(self._span, record_exception=False, set_status_on_exception=False):
            yield

    async def around(self, parts: AsyncGenerator[Json, None]) -> AsyncGenerator[Json, None]:
        """`parts`, with this as the parent while they are made, and not while they are read."""
        try:
            while True:
                with self.as_parent():
                    part = await anext(parts, None)
                if part is None:
                    return
                yield part
        finally:
            await parts.aclose()

    def _checked(self, attributes: Json) -> Json:
        return {k: self._without_secrets(v) for k, v in attributes.items() if v is not None}

    def _without_secrets(self, value: Any) -> Any:
        secrets = self._protected()
        return map_texts(value, lambda text: redact(well_formed(text), secrets))
