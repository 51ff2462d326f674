"""Ask an Ai.Text, an Ai.Prompt or a model, and show the answer as it arrives.

%ai_stream NAME [options] prompt

Interrupt the kernel to stop it; the text so far stays. It takes the prompt and the
options of %ai_text, and:

--encode ENCODER show the bytes that an encoder, such as an Sse.Encoder, would send
"""

from typing import Any

from telo_jupyter.notebook.magics.context import MagicContext
from telo_jupyter.notebook.magics.shared.ask import ANSWER_OPTIONS, ask, is_model_or_text
from telo_jupyter.notebook.syntax import Syntax

SYNTAX = Syntax("ai_stream", {**ANSWER_OPTIONS, "--encode": "text"}, accepts=is_model_or_text)


def run(text: str, cell: str | None, context: MagicContext) -> Any:
    return ask(SYNTAX, text, cell, context, streaming=True)
