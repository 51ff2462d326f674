"""The magics. Each imports what it needs when it is first used."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from IPython.core.magic import (
    Magics,
    line_cell_magic,
    magics_class,
    needs_local_scope,
    no_var_expand,
)

from telo_jupyter.notebook.ast_transformers import Statements

if TYPE_CHECKING:
    from telo_jupyter.notebook.magics.context import MagicContext

Names = dict[str, Any] | None


@magics_class
class TeloMagics(Magics):
    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self.statements = Statements(shell)

    @no_var_expand
    @line_cell_magic
    def telo(self, line: str, cell: str | None = None) -> Any:
        """Declare resources in Telo's YAML, and look after them.

        %%telo              declare the cell's documents; a name that exists is replaced
        %telo list          what is declared, and what refers to what
        %telo show NAME     a resource as it was declared, or the fields of a kind
        %telo remove NAME   forget a resource, and stop it
        %telo load FILE     declare what a manifest file holds
        %telo run [NAME]    run a sequence, or the application's targets
        %telo export FILE [--force]
                            write the application as one manifest, with no secret in it
        %telo record FILE [--mode auto|replay|refresh]
                            keep answers in a file and answer from it; `%telo record off` ends it
        %telo usage         calls, tokens and estimated cost so far, by model
        """
        with self._context(None) as context:
            from telo_jupyter.notebook.magics import telo

            if cell is None:
                return telo.command(line, context)
            return telo.declare(line, cell, context)

    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    def ai_text(self, line: str, cell: str | None = None, local_ns: Names = None) -> Any:
        """Ask an Ai.Text, an Ai.TextStream or a model, and wait for the whole answer.

        %ai_text NAME [options] prompt
        r = %ai_text NAME Describe this table: ${{ df }}

        As %%ai_text NAME [options], the cell's body is the prompt. The prompt is sent as typed;
        only ${{ python_expression }} is replaced. Options come first, and -- ends them.

        --into VAR       also bind the result to VAR, even a partial one
        --system TEXT    this call's system text
        -o KEY=VALUE     a model option, such as -o temperature=0 -o maxTokens=200
        --after EXPR     continue from an earlier result, or from one step of it
        --schema EXPR    a pydantic model or JSON Schema for the answer, which arrives in .value
        --raw            send the prompt with no interpolation
        --dry-run        show what would be sent, and send nothing

        The result has .text, .usage, .finish_reason, .messages, .value and .to_dict().
        """
        return self._ask("ai_text", line, cell, local_ns)

    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    def ai_stream(self, line: str, cell: str | None = None, local_ns: Names = None) -> Any:
        """Ask an Ai.Text, an Ai.TextStream or a model, and show the answer as it arrives.

        %ai_stream NAME [options] prompt

        Interrupt the kernel to stop it; the text so far stays. It takes the prompt and the
        options of %ai_text, and:

        --encode ENCODER show the bytes that an encoder, such as an Sse.Encoder, would send
        """
        return self._ask("ai_stream", line, cell, local_ns)

    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    def ai_agent(self, line: str, cell: str | None = None, local_ns: Names = None) -> Any:
        """Run an Ai.Agent or an Ai.AgentStream, and show each step as it happens.

        %ai_agent NAME [options] prompt

        It takes the prompt and the options of %ai_stream, and:

        --approve all    run every tool call without asking, for unattended runs

        The result also has .steps, one for each turn that called tools.
        """
        return self._ask("ai_agent", line, cell, local_ns)

    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    def ai_map(self, line: str, cell: str | None = None, local_ns: Names = None) -> Any:
        """Ask once for each row of a DataFrame or item of an iterable, which is visible as `row`.

        %%ai_map NAME EXPR [options]
        Is this review positive? ${{ row.review }}

        It gives a DataFrame on the input's index: text, finish_reason, error (null on a good
        row), token counts, a column for each field of the schema, and request_key.

        --into VAR             also bind the table to VAR; after an interrupt, the finished rows
        --resume EXPR          reuse the good rows of an earlier table whose request is the same
        --concurrency N        rows at a time (8)
        --max-total-tokens N   start no further row once this many tokens are used

        --system, -o, --after, --schema, --raw and --dry-run are as in %ai_text, and --approve
        is as in %ai_agent.
        """
        from telo_jupyter.notebook.magics.ai_map import ask_each

        with self._context(local_ns) as context:
            return ask_each(line, cell, context)

    def _ask(self, magic: str, line: str, cell: str | None, local_ns: Names) -> Any:
        from telo_jupyter.notebook.magics.ai_text import ask

        with self._context(local_ns) as context:
            return ask(magic, line, cell, context)

    @contextmanager
    def _context(self, local_ns: Names) -> Iterator[MagicContext]:
        from telo_jupyter.notebook.magics.context import MagicContext

        self.statements.forget_shown()
        try:
            yield MagicContext(self.shell, local_ns or {}, self.statements)
        except KeyboardInterrupt as interrupt:
            # Our frames say nothing to someone who has just pressed Stop.
            interrupt._render_traceback_ = lambda: ["Interrupted."]  # type: ignore[attr-defined]
            raise
