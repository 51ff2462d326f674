"""Running the tool calls of a turn: checked, approved, timed and capped."""

import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from telo_jupyter.errors import InvokeError, TeloError, UncodedError
from telo_jupyter.modules.ai.chat.question import copy_of
from telo_jupyter.modules.ai.content import frames, values
from telo_jupyter.modules.ai.content.cutting import masked_and_cut
from telo_jupyter.modules.ai.content.figures import noting_open_figures
from telo_jupyter.modules.ai.result import ToolRun
from telo_jupyter.modules.ai.session import calling_with
from telo_jupyter.modules.ai.sources.passages import fitting, listed
from telo_jupyter.modules.ai.spans import note_refused, tool_span
from telo_jupyter.modules.ai.tools.approval import Approver
from telo_jupyter.modules.ai.tools.printing import capturing_prints
from telo_jupyter.modules.ai.tools.selection import Tool
from telo_jupyter.plugin import Context, Json
from telo_jupyter.plugin.calls import nested_calls
from telo_jupyter.plugin.schemas import Violation, summary
from telo_jupyter.plugin.secrets import mask_values, maskable
from telo_jupyter.plugin.system.tasks import run_together
from telo_jupyter.plugin.system.timeouts import pausable_timeout


@dataclass(frozen=True)
class ToolLimits:
    max_characters: int
    timeout: float
    #: A failure ends the run, in place of going back to the model.
    throws: bool


@dataclass(frozen=True)
class ToolRunner:
    tools: dict[str, Tool]
    limits: ToolLimits
    approver: Approver
    context: Context
    protected: Callable[[], Sequence[str]]

    @property
    def definitions(self) -> list[Json]:
        return [tool.definition for tool in self.tools.values()]

    @property
    def find_passages(self) -> bool:
        return any(tool.provider.finds_passages for tool in self.tools.values())

    def groups(self, calls: list[ToolRun]) -> Iterator[list[ToolRun]]:
        """In call order. Neighbours that are safe together form one group."""

        def is_parallel(call: ToolRun) -> bool:
            return call.name in self.tools and self.tools[call.name].parallel

        for together, neighbours in groupby(calls, is_parallel):
            group = list(neighbours)
            yield from [group] if together else ([call] for call in group)

    async def run(self, group: list[ToolRun]) -> None:
        admitted = [call for call in group if await self._admit(call)]
        for refused in (call for call in group if call not in admitted):
            note_refused(refused, self.protected)
        if len(admitted) == 1:
            return await self._run(admitted[0])
        return await run_together(map(self._run, admitted))

    async def _admit(self, call: ToolRun) -> bool:
        try:
            tool = await self._checked(call)
        except TeloError as error:
            self._fail(call, error)
            return False
        if tool.asks and (refusal := await self.approver.refusal(call)):
            call.state, call.content = "denied", f"Error: {refusal}"
            return False
        call.state = "queued"
        return True

    async def _checked(self, call: ToolRun) -> Tool:
        if call.name not in self.tools:
            raise InvokeError("ERR_AGENT_UNKNOWN_TOOL", f'no such tool "{call.name}".')
        tool = self.tools[call.name]
        if call.arguments is None:
            fault = _why_not_an_object(call.invalid_arguments or "")
        else:
            fault = summary(await _violations(tool, call.arguments))
        if fault:
            message = f'invalid arguments for "{call.name}": {fault}'
            raise InvokeError("ERR_AGENT_INVALID_ARGUMENTS", message)
        return tool

    async def _run(self, call: ToolRun) -> None:
        with tool_span(call, self.protected):
            await self._call(call)

    async def _call(self, call: ToolRun) -> None:
        tool, started = self.tools[call.name], time.monotonic()
        limit = self.limits.max_characters
        call.state = "running"
        try:
            with (
                calling_with(tool=call, result_limit=limit),
                nested_calls(),
                capturing_prints(self.protected),
                noting_open_figures(),
            ):
                async with pausable_timeout(self.limits.timeout):
                    value = await tool.provider.call_tool(tool.own_name, copy_of(call.arguments))
                    if tool.provider.finds_passages:
                        value = self._take_passages(call, value)
                    told = await values.of_tool_result(value, limit, self.context)
        except TimeoutError:
            message = (
                f'"{call.name}" gave no result within {self.limits.timeout:g} s (toolTimeout).'
            )
            self._fail(call, InvokeError("ERR_AGENT_TOOL_TIMEOUT", message))
        except TeloError as error:
            self._fail(call, error)
        else:
            self._tell(call, told.content, told.is_whole)
            if table := told.table:
                headers, rows = mask_values([table.headers, table.rows], self._secrets())
                rows = frames.rows_within(str(call.content), headers, rows)
                call.table = replace(table, headers=headers, rows=rows)
            call.state = "done"
        finally:
            call.seconds = time.monotonic() - started

    def _take_passages(self, call: ToolRun, found: Json) -> str:
        """Whole ones, within the limit. The conversation numbers them."""
        passages = mask_values(found["passages"], self._secrets())
        call.passages = fitting(passages, self.limits.max_characters)
        return listed(call.passages or passages, first_number=None)

    def _fail(self, call: ToolRun, error: TeloError) -> None:
        message = error.message
        if isinstance(error, UncodedError):
            call.origin = error.origin
            if not re.match(rf"{re.escape(error.type_name)}(\(|$)", message) and error.type_name:
                message = f"{error.type_name}: {message}"
        self._tell(call, f"Error: {message}")
        call.state = "failed"
        if self.limits.throws:
            raise error from None

    def _tell(self, call: ToolRun, content: values.Content, is_whole: bool = True) -> None:
        content = masked_and_cut(content, self.limits.max_characters, self._secrets(), is_whole)
        call.content = values.joined([f"{call.notice}\n", content]) if call.notice else content

    def _secrets(self) -> list[str]:
        return maskable(self.protected())


async def _violations(tool: Tool, arguments: Json) -> list[Violation]:
    """A tool that converts its arguments, as pydantic does "12" to 12, overrules its schema."""
    violations = tool.schema.violations(arguments)
    if not violations:
        return []
    refused = await tool.provider.refused_arguments(tool.own_name, copy_of(arguments))
    if refused is None:
        return violations
    return [each for each in violations if refused and (not each.path or each.path[0] in refused)]


def _why_not_an_object(text: str) -> str:
    try:
        json.loads(text)
    except (ValueError, RecursionError) as error:
        return f"they are not valid JSON ({error}). Send one JSON object."
    return "they must be one whole JSON object."
