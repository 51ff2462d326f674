import re
import threading

import pytest

from tests.support.chat_server import SEVER

TABLE = (
    "import pandas as pd\ndf = pd.DataFrame({'city': ['Porto', 'Faro', 'Braga']}, index=[7, 3, 5])"
)


def test_the_body_runs_for_each_row_and_the_table_is_shown_once(kernel, server):
    kernel.ok(TABLE)
    cell = kernel.ok(
        "%%ai_map Bot df[df.city != 'Faro'] --into out --system \"In ${{ row['city'] }}\"\n"
        "Is ${{ [row.city for _ in 'x'][0] }} big?"
    )
    assert kernel.value("out.text.to_dict()") == {7: "Is Porto big?", 5: "Is Braga big?"}
    assert {r.body["messages"][0]["content"] for r in server.requests} == {"In Porto", "In Braga"}
    assert cell.text.count("Is Porto big?") == 1
    assert cell.text.startswith("Bot: 2 of 2 rows answered · 18 tokens · price unknown\n")


def test_one_cell_is_interrupted_and_resumed(kernel, server):
    code = "%%ai_map Bot df --into labels --resume labels --concurrency 1\n${{ row.city }}"
    kernel.ok(TABLE)
    server.reply("One")
    server.reply(threading.Event())
    threading.Thread(
        target=lambda: server.waiting.wait(60) and kernel.manager.interrupt_kernel()
    ).start()
    cell = kernel.run(code)
    assert cell.error == "Interrupted."
    assert "1 of 3 rows answered" in cell.text
    assert "stopped with 2 rows still to run" in cell.text
    assert "run the cell again with --resume labels" in cell.text
    assert "1 reused" in kernel.ok(code).text
    assert kernel.value("list(labels.text)") == ["One", "Faro", "Braga"]
    assert len(server.requests) == 4


def test_failures_are_counted_and_a_rerun_without_answers_leaves_the_variable(kernel, server):
    kernel.ok("kept = 'paid for'")
    server.reply(SEVER)
    cell = kernel.ok("%%ai_map Bot [1] --into kept\n${{ row }}")
    assert "0 of 1 rows answered" in cell.text
    assert "1 row: ERR_" in cell.text
    server.raw(401, {"error": {"message": "Wrong key"}})
    assert "The batch stopped" in kernel.run("%%ai_map Bot [1] --into kept\n${{ row }}").error
    assert kernel.value("kept") == "paid for"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("%%ai_map Bot\nx", "Write %%ai_map NAME EXPR"),
        ("%%ai_map Bot [1] + [2]\nx", "in parentheses"),
        ("%%ai_map Bot [1] --concurrency many\nx", "whole number"),
        ("%%ai_map Bot [1]\n${{ rwo }}", "Did you mean 'row'"),
        ("%telo record replay", "not taken for a file"),
        ("%telo record a.jsonl --mod auto", "Write %telo record FILE"),
    ],
)
def test_a_mistake_sends_nothing(kernel, server, code, words):
    assert words in kernel.run(code).error
    assert server.requests == []


def test_the_bar_is_current_while_a_slow_row_runs(kernel, server):
    for _ in range(5):
        server.reply("ok")
    server.raw(400, {"error": {"message": "No."}})
    server.reply(threading.Event())
    cell = kernel.run(
        "%%ai_map Bot range(9) --concurrency 1\n${{ row }}",
        interrupt_when=lambda message: "6 of 9 rows" in repr(message),
    )
    assert "1 failed · 45 tokens" in cell.everything


def test_a_dry_run_shows_the_first_row(kernel, server):
    assert "Row 4" in kernel.ok("%%ai_map Bot range(4, 9) --dry-run\nRow ${{ row }}").text
    assert server.requests == []


def test_a_dry_run_takes_what_the_batch_would(kernel):
    text = kernel.ok("%%ai_map Bot [0, 2] --dry-run\nRow ${{ 8 // row }}").text
    assert "1 cannot be sent" in text and "Row 4" in text
    kernel.ok("def double(n: int):\n    return 2 * n")
    kernel.ok("%%telo\nkind: Python.Function\nmetadata: {name: Double}\nfunction: double")
    assert kernel.ok("%ai_map Double [1, 2] --dry-run").text.startswith("Rows to ask: 2")


def test_a_dry_run_saves_no_secret_of_the_row(kernel):
    key = "sk-proj-" + "a1B2" * 10
    kernel.ok(f"people = [{{'note': 'My key is {key}', 'password': 'hunter2'}}]")
    shown = kernel.ok("%%ai_map Bot people --dry-run\n${{ row['note'] }}, ${{ row['password'] }}")
    assert "My key is [secret], [secret]" in shown.text
    assert key not in shown.everything and "hunter2" not in shown.everything


def test_under_recording_a_rerun_cell_is_free_and_saves_the_same_output(kernel, server):
    cells = [
        "for _ in range(2):\n    %ai_stream Bot Pick one",
        "%%ai_map Bot ['x', 'x']\n${{ row }}",
    ]
    for text in ("Red", "Blue", "Tea", "Rum"):
        server.reply(text)
    kernel.ok("%telo record 'my answers.jsonl' --mode auto")
    first, again = ([kernel.ok(code) for code in cells] for _ in range(2))
    usage = kernel.ok("%telo record off\n%telo usage").text
    assert [(c.shown, c.stdout) for c in first] == [(c.shown, c.stdout) for c in again]
    assert all(word in first[0].text for word in ("Red", "Blue"))
    assert len(server.requests) == 4
    assert "Replayed calls" in usage
    assert re.search(r"\b4 +36\b", usage.splitlines()[-1])


def test_a_resumed_table_follows_a_sort_even_if_its_failed_row_fails_again(kernel, server):
    code = "%%ai_map Bot towns --into seen --resume seen --concurrency 1\n${{ row }}"
    kernel.ok("towns = ['Porto', 'Faro']")
    for step in ("North", SEVER, SEVER):
        server.reply(step)
    kernel.ok(code)
    kernel.ok("towns.sort()")
    kernel.ok(code)
    assert kernel.value("list(seen.text)") == [None, "North"]


def test_the_sum_of_tokens_says_when_a_row_reported_none(kernel, server):
    server.reply("Yes", usage=None)
    assert "at least 9 tokens" in kernel.ok("r = %ai_map Bot range(2) Row ${{ row }}").everything


def test_rows_that_fail_as_they_are_read_name_their_expression(kernel, server):
    cell = kernel.run("%ai_map Bot (6 // n for n in (1, 0)) Row ${{ row }}")
    assert "(6 // n for n in (1, 0)) failed: ZeroDivisionError" in cell.error
    assert server.requests == []
    cell = kernel.ok("%ai_map Bot (6 // n for n in (1, 2)) Row ${{ row }}")
    assert "2 of 2 rows answered" in cell.everything


def test_gaps_are_left_out_or_put_in_plain_words(kernel, server):
    kernel.ok("import pandas as pd\ngaps = pd.DataFrame({'a': [None, 'x'], 'b': [None, None]})")
    prompt = "\n${{ row.a }} and ${{ row.b }}"
    assert "x and (missing)" in kernel.ok(f"%%ai_map Bot gaps --dry-run{prompt}").text
    assert "1 row: ERR_MISSING_VALUE" in kernel.ok(f"%%ai_map Bot gaps{prompt}").text
    assert "1 row: ERR_MISSING_VALUE" in kernel.ok("%%ai_map Bot gaps\n${{ row }}").text
    sent = [request.body["messages"][0]["content"] for request in server.requests]
    assert sent == ["x and (missing)", '{"a":"x","b":null}']


@pytest.mark.parametrize("slip", ["{row.city}", "{city}", "{{ city }}", "$row.city"])
def test_a_placeholder_of_another_tool_is_refused(kernel, server, slip):
    kernel.ok(TABLE)
    assert "write ${{ row.city }}" in kernel.run(f"%%ai_map Bot df\nIs {slip} big?").error
    assert server.requests == []


def test_corrections_stay_and_those_that_cannot_are_set_aside(kernel, server):
    code = "%%ai_map Bot df --into fixed --resume fixed\n${{ row.city }}"
    kernel.ok(TABLE)
    kernel.ok(code)
    kernel.ok("fixed.loc[3, 'text'] = 'Mine'")
    kernel.ok(code)
    assert kernel.value("list(fixed.text)") == ["Porto", "Mine", "Braga"]
    said = kernel.ok(f"{code}!").stderr
    assert "edits in 1 row" in said
    assert "is now in fixed_before" in said
    assert kernel.value("fixed.text[3], fixed_before.text[3]") == ("Faro!", "Mine")


def test_a_resource_without_a_prompt_is_pointed_to_the_line_form(kernel):
    kernel.ok("%%telo\nkind: Python.Function\nmetadata: {name: Size}\nfunction: builtins:len")
    assert "%ai_map Size ['a'] on one line" in kernel.run("%%ai_map Size ['a']\n${{ row }}").error


def test_one_cell_joins_and_resumes(kernel, server):
    kernel.ok("import pandas as pd\nposts = pd.DataFrame({'text': ['Hi']})")
    for _ in range(2):
        kernel.ok("%%ai_map Bot posts --join --into both --resume both\nSay ${{ row.text }}")
        assert kernel.value("both.iloc[0, :2].to_dict()") == {"text": "Hi", "text_ai": "Say Hi"}
    assert len(server.requests) == 1
