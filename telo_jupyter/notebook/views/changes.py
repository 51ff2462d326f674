"""What a view needs to know about a result that another thread is filling in."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from telo_jupyter.modules.ai.result import Result, ToolRun


def version(result: Result) -> object:
    """A cheap value that differs whenever the result would be drawn differently."""
    latest = [
        (step.text, step.finish_reason, step.tool_seconds, *map(call_version, step.calls))
        for step in result.iterations[-1:]
    ]
    about = result.state, result.model, result.replayed, len(result.iterations)
    return about, result.text, result.reasoning, latest


def call_version(call: ToolRun) -> object:
    return call.state, call.content, call.printed, call.seconds, [*map(version, call.nested)]


def has_ended(call: ToolRun) -> bool:
    return call.state not in ("queued", "waiting", "running")


def awaits_approval(result: Result) -> bool:
    return any(
        call.state == "waiting" or any(map(awaits_approval, call.nested))
        for step in result.iterations[-1:]
        for call in step.calls
    )
