"""Ask an Ai.Text, an Ai.Prompt or a model, and wait for the whole answer.

%ai_text NAME [options] prompt
r = %ai_text NAME Describe this table: ${{ df }}

As %%ai_text NAME [options], the cell's body is the prompt. The prompt is sent as typed;
only ${{ python_expression }} is replaced. Options come first, and -- ends them.

--into VAR       also bind the result to VAR, even a partial one
--system TEXT    the system text, also of the calls --after this one
-o KEY=VALUE     a model option, such as -o temperature=0 -o maxTokens=200
-i NAME=VALUE    an input of an Ai.Prompt; the prompt is the one input that is left
--after EXPR     continue from an earlier result, or from one step of it
--schema EXPR    a type, such as bool or a pydantic model, or a JSON Schema; see .value
--confidence     say how sure the model was of each choice in the schema; see .confidence
--code           put the answer's code in a new cell below, and run nothing
--raw            send the prompt with no interpolation
--dry-run        show what would be sent, and send nothing

The result has .text, .usage, .finish_reason, .messages, .value, .code and .to_dict().
"""

from typing import Any

from telo_jupyter.notebook.magics.context import MagicContext
from telo_jupyter.notebook.magics.shared.ask import ANSWER_OPTIONS, ask, is_model_or_text
from telo_jupyter.notebook.syntax import Syntax

SYNTAX = Syntax("ai_text", ANSWER_OPTIONS, accepts=is_model_or_text)


def run(text: str, cell: str | None, context: MagicContext) -> Any:
    return ask(SYNTAX, text, cell, context, streaming=False)
