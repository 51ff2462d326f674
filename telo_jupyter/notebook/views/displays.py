"""What a tool passes to `display`, for its card. What a card cannot show stays in the cell."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from telo_jupyter.modules.ai.tools import printing
from telo_jupyter.notebook.views.html import sanitising
from telo_jupyter.plugin import Json

#: In the order of preference. The others, such as a widget's, need the front end.
_STATIC = (
    "image/png",
    "image/jpeg",
    "text/html",
    "text/markdown",
    "text/latex",
    "application/json",
    "text/plain",
)


@contextmanager
def capturing_displays(shell: Any) -> Iterator[None]:
    # A hook of the kernel's publisher would serve one thread only, and tools run on several.
    publisher = shell.display_pub
    shell.display_pub = _Publisher(publisher)
    try:
        yield
    finally:
        shell.display_pub = publisher


class _Publisher:
    def __init__(self, publisher: Any) -> None:
        self._publisher = publisher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._publisher, name)

    def publish(self, data: Json, *args: Any, **options: Any) -> None:
        # An output with an id is one that its owner goes on updating.
        is_for_a_card = printing.is_capturing() and not options.get("transient")
        if is_for_a_card and (form := _static_form(data)):
            printing.keep_display(*form)
        else:
            self._publisher.publish(data, *args, **options)

    def clear_output(self, wait: bool = False) -> None:
        """A tool clears its own displays, and not the trace."""
        if printing.is_capturing():
            printing.clear_displays()
        else:
            self._publisher.clear_output(wait)


def _static_form(bundle: Json) -> tuple[str, str] | None:
    """The media type and the data to keep."""
    if not bundle or any(media_type not in _STATIC for media_type in bundle):
        return None
    media_type = min(bundle, key=_STATIC.index)
    data = bundle[media_type]
    if isinstance(data, bytes):
        data = base64.b64encode(data).decode()
    elif not isinstance(data, str):
        data = json.dumps(data, ensure_ascii=False, default=str, indent=2)
    if media_type == "text/html" and not sanitising.sanitised(data):
        return None
    return media_type, data
