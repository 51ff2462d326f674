import json

import pytest

CODE = "Here:\n```python\nwas_run = True\n```"


def added(cell):
    assert not any(each["replace"] for each in cell.payload)
    return [each["text"] for each in cell.payload if each["source"] == "set_next_input"]


@pytest.mark.parametrize("magic", ["ai_text", "ai_stream"])
def test_the_code_goes_in_a_new_cell_and_is_not_run(kernel, server, magic):
    server.reply(CODE)
    assert added(kernel.ok(f"%{magic} Bot --code --into r For {magic}")) == ["was_run = True"]
    assert kernel.value("r.code, 'was_run' in globals()") == ("was_run = True", False)


@pytest.mark.parametrize(
    ("text", "finish", "words"),
    [("No idea.", "stop", "has no code"), ("```python\nx = (", "length", "was cut in the middle")],
)
def test_no_code_or_half_of_it_adds_no_cell(kernel, server, text, finish, words):
    server.reply(text, finish=finish)
    cell = kernel.ok("%ai_text Bot --code Go")
    assert (added(cell), words in cell.stderr) == ([], True)


def test_another_language_is_named(kernel, server):
    server.reply("```sql\nSELECT 1\n```")
    cell = kernel.ok("%ai_text Bot --code A query")
    assert (added(cell), cell.stderr) == (["SELECT 1"], "The answer's code is sql, not Python.\n")


def test_the_answers_of_a_loop_share_a_cell(kernel):
    cell = kernel.ok("for n in (1, 2):\n    %ai_text Bot --code f(${{ n }})")
    assert added(cell) == ["f(1)\n\nf(2)"]


def test_running_all_again_adds_nothing_but_twice_in_a_row_does(kernel):
    code = "%ai_text Bot --code again()"
    assert added(kernel.ok(code)) == ["again()"]
    kernel.ok("'another cell'")
    second = kernel.ok(code)
    assert (added(second), "run it once more" in second.stderr) == ([], True)
    assert added(kernel.ok(code)) == ["again()"]


def test_code_that_the_saved_notebook_has_is_not_added_and_a_recording_says_nothing(kernel):
    saved = kernel.directory / "saved.ipynb"
    saved.write_text(json.dumps({"cells": [{"source": ["kept(", ")"]}]}))
    kernel.ok(f"%env JPY_SESSION_NAME={saved}\n%telo record code.jsonl --mode auto")
    cell = kernel.ok("%ai_text Bot --code kept()")
    kernel.ok("%telo record off")
    assert (added(cell), cell.stderr) == ([], "")
