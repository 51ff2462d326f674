"""The values that pass between resources."""

from collections.abc import AsyncGenerator
from typing import Any

from telo_jupyter.errors import InvokeError

Json = dict[str, Any]


class Stream:
    """A lazy sequence inside a value, such as `{output: <stream>}`. It can be read once."""

    def __init__(self, items: AsyncGenerator[Any, None]) -> None:
        self._items: AsyncGenerator[Any, None] | None = items

    def __aiter__(self) -> AsyncGenerator[Any, None]:
        """The items. Read them under `contextlib.aclosing`, so that leaving ends the source."""
        items, self._items = self._items, None
        if items is None:
            raise InvokeError("ERR_INVALID_INPUT", "This stream was read already. Make a new one.")
        return items

    @property
    def is_unread(self) -> bool:
        return self._items is not None

    def __repr__(self) -> str:
        return "<stream>"
