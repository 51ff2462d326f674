"""Whatever is typed goes through IPython's transformers and our parser unchanged."""

import ast
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.inputtransformer2 import TransformerManager

from telo_jupyter import TeloError
from telo_jupyter.notebook.extension import MAGICS
from telo_jupyter.notebook.input_transformers import kept_as_typed
from telo_jupyter.notebook.magics import ai_agent, ai_text
from telo_jupyter.notebook.magics.shared.prompts import prompt_text
from telo_jupyter.notebook.syntax import option_value, read_line

WORDS = [
    "?",
    "??",
    "'",
    '"',
    "$5",
    "$x",
    "#",
    "{x}",
    "}",
    "(",
    "\\n",
    "%",
    "!",
    ";",
    "=",
    "é",
    "😀",
]
pieces = st.lists(st.sampled_from([*WORDS, " ", "  ", "why", ">>> ", "... ", "In [1]: "])).map(
    "".join
)


@pytest.fixture(scope="module")
def received():
    manager = TransformerManager()

    def prompt_of(code):
        call = ast.parse(manager.transform_cell(code)).body[0].value
        _, line, *cell = (argument.value for argument in call.args)
        return prompt_text(read_line(line, ai_text.SYNTAX), *cell or [None])

    with kept_as_typed(manager, MAGICS):
        yield prompt_of


@given(st.sampled_from(["", "r = "]), pieces.map(str.strip).filter(bool))
def test_a_line(received, start, prompt):
    assert received(f"{start}%ai_text Bot -o n=1 {prompt}") == prompt


@given(st.lists(pieces, min_size=1).map("\n".join).filter(str.strip))
def test_a_body(received, body):
    assert received(f"%%ai_text Bot --raw\n{body}") == body.strip("\n")


@given(
    st.lists(st.sampled_from([*WORDS, *ai_agent.SYNTAX.options, " ", " ", "--", "[", "${{", "“"]))
)
def test_any_line_is_read_or_refused(words):
    with suppress(TeloError):
        line = "".join(words)
        assert line.strip().endswith(read_line(line, ai_agent.SYNTAX).prompt)
        option_value("key", line)


def test_a_batch_says_once_that_a_table_was_cut(kernel):
    kernel.ok("import pandas as pd\nlong = pd.DataFrame({'n': range(1200)})")
    told = kernel.ok("%%ai_map Bot ['a','b']\n${{ row }} ${{ {'all': long} }}").stderr
    assert told.count("only 50 of 1,200 rows are sent") == 1
