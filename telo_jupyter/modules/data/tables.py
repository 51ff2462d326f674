"""The controller of `Data.Tables`."""

import asyncio
from dataclasses import replace
from importlib.util import find_spec

from telo_jupyter.errors import InvokeError, missing_extra
from telo_jupyter.modules.ai.content import frames
from telo_jupyter.modules.ai.content.values import ToolResult
from telo_jupyter.modules.ai.session import calling
from telo_jupyter.modules.data import description
from telo_jupyter.modules.data.config import TablesConfig, named_sources
from telo_jupyter.modules.data.database import Database
from telo_jupyter.modules.data.sources import find_source
from telo_jupyter.plugin import Context, Json, Progress


class Tables:
    def __init__(self, config: TablesConfig, context: Context) -> None:
        self._config = config
        self._context = context
        self._database = Database(config)
        self._in_use = asyncio.Lock()

    async def list_tools(self) -> list[Json]:
        async with self._in_use:
            await self._refresh()
            return [description.tool(self._database.profiles)]

    async def instructions(self) -> str:
        """An agent lists the tools first, so the profiles are current."""
        return description.instructions(self._database.profiles, self._context.redact)

    async def call_tool(self, name: str, arguments: Json) -> ToolResult:
        sql = arguments["sql"]
        async with self._in_use:
            await self._refresh()
            try:
                rows = await self._database.query(sql)
            except InvokeError as error:
                message = f"{error.message}\n{description.AFTER_AN_ERROR}"
                raise InvokeError(error.code, message) from None
            notes = description.notes(self._database.profiles, sql) + rows.notes
        if notes and (call := calling().tool):
            call.notice = f"[{self._context.redact(' '.join(notes))}]"
        text, table, _ = frames.describe(rows.data)
        return ToolResult(text, replace(table, data=rows.data))

    async def close(self) -> None:
        await self._database.close()

    async def _refresh(self) -> None:
        """Loads the tables again if one has changed, or if a query had to be ended."""
        context = self._context
        if not (find_spec("duckdb") and find_spec("pyarrow")):
            raise missing_extra(context.label, "data")
        try:
            listed = named_sources(self._config.tables)
            sources = [await find_source(name, source, context) for name, source in listed]
            if not self._database.holds(sources):
                context.report(Progress(f"Reading the tables of {context.name}"))
                await self._database.load(sources)
        except InvokeError as error:
            raise InvokeError(error.code, f"{context.label}: {error.message}") from None
        finally:
            context.report(None)
