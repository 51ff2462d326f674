"""Explain the latest cell that failed, and put a corrected one below. Nothing is run.

%ai_fix NAME [options] [what else the model should know]

It sends that cell, its traceback and a line on each variable that the cell names,
with secrets masked. NAME is an Ai.Text, an Ai.TextStream or a model.

--dry-run        show what would be sent, and send nothing

--into, --system, -o, -i and --raw are as in %ai_text.
"""

from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any

from telo_jupyter.modules.ai.content.values import Content, joined
from telo_jupyter.modules.ai.reading.code import Block
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.notebook.fixing import failures, request
from telo_jupyter.notebook.magics.context import MagicContext, warn
from telo_jupyter.notebook.magics.shared import ask, new_cell
from telo_jupyter.notebook.magics.shared.named_inputs import named_inputs
from telo_jupyter.notebook.magics.shared.prompts import Template, prompt_text
from telo_jupyter.notebook.syntax import Syntax, read_line, usage_error
from telo_jupyter.secrets.masking import REDACTED

SYNTAX = Syntax(
    "ai_fix",
    {
        name: ask.SHARED_OPTIONS[name]
        for name in ("--into", "--system", "-o", "-i", "--raw", "--dry-run")
    },
    accepts=ask.is_model_or_text,
)


def run(text: str, cell: str | None, context: MagicContext) -> Any:
    line = read_line(text, SYNTAX)
    if not line.positional:
        raise usage_error("Name the model to ask: %ai_fix NAME")
    resource = ask.resource_named(line, context, agent=False)
    if (failure := failures.last(context.shell)) is None:
        raise usage_error("No cell has failed yet. Run the one that fails, and then %ai_fix.")
    if line.prompt.endswith("--dry-run") or "--dry-run" in (cell or "").split()[:1]:
        raise usage_error("Nothing was sent. Put --dry-run right after the name.")
    protected = context.telo.runtime.environment.protected
    prompt: list[Content] = [request.question(failure, context.shell, protected)]
    if remark := prompt_text(line, cell):
        prompt += ["\n\n", Template(remark, context, raw="--raw" in line.options).fill()]
    prompt.append(f"\n\n{request.LAST_WORDS}")
    inputs = {
        "system": request.SYSTEM,
        **ask.option_inputs(line, context),
        **named_inputs(resource, line, context),
        "prompt": joined(prompt),
    }
    if "--dry-run" in line.options:
        return ask.dry_run(resource, inputs)
    result = ask.answer(resource, inputs, line, context, streaming=True)
    _add_the_correction(result, failure.cell.strip(), context)
    return result


def _add_the_correction(result: Result, failed: str, context: MagicContext) -> None:
    blocks = result.code_blocks
    if blocks and not any(block.is_cut for block in blocks):
        changed = [_as_a_cell(block, failed) for block in blocks]
        if not (changed := [block for block in changed if block.code.strip() != failed]):
            warn("The answer's code is the cell as it was, so no cell was added.")
            return
        # An answer may also quote the faulty line, or show how to use the cell.
        blocks = [max(reversed(changed), key=lambda block: _likeness(block.code, failed))]
        if REDACTED in blocks[0].code:
            warn(f"The model saw {REDACTED} in place of a secret. Put yours back in the new cell.")
    new_cell.add_below(context.shell, result, blocks)


def _as_a_cell(block: Block, failed: str) -> Block:
    """Models tend to leave out the first line of a manifest's cell."""
    if failed.startswith("%%telo") and block.language != "python":
        return replace(block, language="python", code=f"%%telo\n{block.code}")
    return block


def _likeness(code: str, failed: str) -> float:
    return SequenceMatcher(None, code, failed).quick_ratio()
