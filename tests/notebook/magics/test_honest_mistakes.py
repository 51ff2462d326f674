"""Cells as people type them: each works as meant, or says what is wrong."""

import pytest

TEXT = "kind: Ai.Text\nmetadata: {name: Slip}\nmodel: !ref M\n"


def sent(server):
    return server.requests[-1].body["messages"][-1]["content"]


@pytest.mark.parametrize(
    "start", ["%time %", "%time r = %", "r = %time %", "d = {}\nd['% of 2'] = %", ""]
)
def test_a_question_is_no_call_for_help_wherever_the_magic_stands(kernel, server, start):
    kernel.ok(f"{start}ai_text Bot What is pandas?")
    assert [each.body["messages"][-1]["content"] for each in server.requests] == ["What is pandas?"]


def test_a_body_is_kept_below_another_cell_magic(kernel, server):
    kernel.ok("%%time\n%%ai_text Bot\n>>> x = 1\nWhy?")
    assert sent(server) == ">>> x = 1\nWhy?"


def test_a_prompt_in_a_nested_function_reads_the_enclosing_functions_variable(kernel, server):
    kernel.ok(
        "city = 'global'\n"
        "def outer(city, earlier):\n"
        "    def inner():\n"
        "        %ai_text Bot --after earlier ${{ city if True else None }}\n"
        "    inner()\n"
        "outer('enclosing', [{'role': 'user', 'content': 'first'}])"
    )
    assert [m["content"] for m in server.requests[-1].body["messages"]][-2:] == [
        "first",
        "enclosing",
    ]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (f"# The model\n%%telo\n{TEXT}", "%%telo must be the first line"),
        ("x = 1\n%%ai_text Bot\nWhat's this?", "%%ai_text must be the first line"),
        (f"%telo\n{TEXT}", "two percent signs"),
        (f"%%telo\n{TEXT}\n%ai_text Slip hi", "line 6: A magic needs a cell of its own"),
        ("%%telo\n  model: !ref M\n  ---\n  kind: Ai.Text", "line 3: '---' must not be indented"),
        ("%ai_map Bot", "Write %ai_map NAME EXPR [options]. NAME is"),
        ("%ai_map Bot ['a']", "has no template. Write %%ai_map"),
        ("telo['Bot']", "telo = current()"),
        ("%ai_text Bot -into r hi", "Write --into with two hyphens"),
        ("%%ai_eval Bot [{'a': 1, 'b': 2}] --expected a,b\nHi", "run one for each"),
        ("%ai_text Bot -otemperature=0 hi", "space after -o"),
        ("%ai_text Bot -o temperature=0,maxTokens=5 hi", "its own -o"),
        ("%ai_text Bot -o temperature=0, maxTokens=5 hi", "its own -o"),
    ],
)
def test_a_slip_is_named_and_nothing_is_sent(kernel, server, code, words):
    error = kernel.run(code).error
    assert words in error
    assert len(error.splitlines()) <= 4
    assert server.requests == []


def test_a_magics_name_inside_a_python_string_is_left_alone(kernel):
    assert kernel.ok('text = """\n%%telo\n"""\nprint(text.strip())').stdout == "%%telo\n"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("r = %ai_text Bot -o temperature=0 maxTokens=5 hi", "its own -o"),
        ("r = %ai_text Bot --system Be brief. Why?", "--system took only 'Be'"),
        ("%%ai_text Bot\n--into r\nhi", "Options go on the first line"),
        (f"%%telo\n{TEXT}system: You are the #1 tutor", "line 5: YAML drops this text"),
        (f"%%telo\n{TEXT}system: 'Use {{{{ variables.tone }}}}'", "line 5: This stays text"),
    ],
)
def test_what_was_probably_not_meant_draws_a_hint(kernel, code, words):
    assert words in kernel.ok(code).stderr


@pytest.mark.parametrize(
    "code",
    [
        "r = %ai_text Bot --system 'Terse' -o stop=, -- x=1, so what is x?",
        "r = %ai_text Bot --system ${{ 'Be brief.' }} -o seed=1 Solve x=1",
        f"%%telo\n{TEXT}system: Be brief.  # A comment",
        f"%%telo\n{TEXT}system: 'You are the #1 tutor'",
        f"%%telo\n{TEXT}system: |\n  You are the #1 tutor",
    ],
)
def test_what_was_meant_draws_none(kernel, code):
    assert kernel.ok(code).stderr == ""


def test_a_mistake_in_another_cell_is_not_given_as_a_line_of_this_one(kernel):
    kernel.ok(f"%%telo\n{TEXT}")
    error = kernel.run("%%telo\nkind: Python.Tools\nmetadata: {name: M}\nfunctions: [f]").error
    assert "line 4 of an earlier cell: This field takes Ai.Model" in error


def test_an_assigned_answer_says_that_it_was_cut(kernel, server):
    server.reply("Nine", finish="length")
    cell = kernel.ok("r = %ai_text Bot hi")
    assert "token limit" in cell.stderr
    assert (cell.shown, kernel.value("r.text")) == ([], "Nine")


def test_a_value_that_cannot_be_sent_shows_no_secret(kernel):
    key = "sk-unsent-0123456789abcdefghij"
    kernel.ok(f"%%telo\nkind: AiOpenai.OpenaiModel\nmetadata: {{name: K}}\nmodel: m\napiKey: {key}")
    kernel.ok(f"class Odd:\n    def __str__(self): raise ValueError({key!r})")
    assert "cannot be sent: [secret]" in kernel.run("%ai_text Bot ${{ Odd() }}").error


def test_searching_a_result_points_to_its_text(kernel):
    assert "TypeError: To search an answer" in kernel.run("r = %ai_text Bot yes\n'yes' in r").error


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("record of", "Did you mean 'off'?"),
        ("record stop", ""),
        ("record a.jsonl replay", ""),
        ("record replay a.jsonl", ""),
        ("export --froce", "Did you mean '--force'?"),
        ("export a.yaml -force", "Did you mean '--force'?"),
        ("export Bot a.yaml", ""),
        ("export file=a.yaml", ""),
    ],
)
def test_a_slip_is_no_files_name(kernel, line, hint):
    assert f"is not taken for a file's name. {hint}".strip() in kernel.run(f"%telo {line}").error


def test_recording_is_confirmed_alike_in_each_mode(kernel):
    first = kernel.ok("%telo record told.jsonl\nr = %ai_text Bot Hi").stdout
    assert first == "Recording is on, with told.jsonl.\n"
    assert kernel.ok("%telo record told.jsonl --mode replay").stdout == first
    assert kernel.ok("%telo record off").stdout == "Recording is off.\n"


@pytest.mark.parametrize(
    ("fields", "hint"),
    [
        ("kind: Docs.Index\nsources: [notes]", "Ai.Text that has context: !ref Mine"),
        ("kind: Data.Tables\ntables: [sales]", "toolProviders: [{provider: !ref Mine}]"),
    ],
)
def test_a_question_to_the_data_itself_says_whom_to_ask(kernel, fields, hint):
    kernel.ok(f"%%telo\n{fields}\nmetadata: {{name: Mine}}")
    assert hint in kernel.run("%ai_text Mine How many?").error
