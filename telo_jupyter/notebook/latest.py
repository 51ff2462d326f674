"""The latest results of the magics, for `%telo last` and for a page that missed them."""

from collections import deque
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import JSON

#: Each with the id of the request that ran its cell. Cells that were queued go on after a reload.
_results: deque[tuple[str, Any, dict[str, str] | None]] = deque(maxlen=5)


def cell_request() -> dict[str, Any]:
    """The message that runs the current cell. It is empty where there is no kernel."""
    shell: Any = get_ipython()
    return dict(shell.get_parent() or {}) if hasattr(shell, "get_parent") else {}


def request_id() -> str:
    return str(cell_request().get("header", {}).get("msg_id", ""))


def cell_count() -> int:
    """The number beside the current cell. `execution_count` is one more in some IPythons."""
    shell: Any = get_ipython()
    return len(shell.history_manager.input_hist_raw) - 1


def remember(value: Any, shown_as: dict[str, str] | None = None) -> None:
    """`shown_as` is the cell's output, where that is not the value's own."""
    if _results and _results[-1][0] == request_id():
        _results.pop()
    _results.append((request_id(), value, shown_as))


def last() -> tuple[Any, dict[str, str] | None] | None:
    """The latest value and its `shown_as`."""
    return _results[-1][1:] if _results else None


def outputs() -> JSON:
    """Each result as a cell shows it, by request. labextension/src/runs.js asks for this."""
    shell: Any = get_ipython()
    formatter = shell.display_formatter
    return JSON({request: own or formatter.format(value)[0] for request, value, own in _results})
