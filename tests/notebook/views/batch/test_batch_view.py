import threading

import pytest

from tests.support.kernel import VIEW

KEY = "sk-" + "a1" * 12
MOODS = """
import pandas as pd
from typing import Literal
from pydantic import BaseModel
class Mood(BaseModel):
    mood: Literal["good", "bad"]
df = pd.DataFrame({"text": list("abcdef"), "email": "private"}, index=range(10, 16))
"""
CELL = "%%ai_map Bot df --schema Mood --into out --concurrency 1\n${{ row.text }}"


def script_moods(server):
    for mood in ("good", "bad", "good", "good", "bad"):
        server.reply(f'{{"mood": "{mood}"}}')
    server.reply('{"mo', finish="length")


def test_the_saved_view_has_inputs_answers_counts_and_failures(kernel, server):
    kernel.ok(MOODS)
    script_moods(server)
    cell = kernel.ok(CELL)
    assert cell.text == (
        "Bot: 5 of 6 rows answered · 54 tokens · price unknown\n"
        "mood: good 3, bad 2\n\n"
        "    text  mood\n"
        "10  a     good\n"
        "11  b     bad\n"
        "12  c     good\n"
        "13  d     good\n"
        "14  e     bad\n"
        "15  f     ERR_SCHEMA_MISMATCH\n\n"
        "1 row: ERR_SCHEMA_MISMATCH. Allow longer answers, as with -o maxTokens=2000, "
        "or ask for shorter ones.\n"
        "  Row 15: The answer of Bot does not fit the schema: it was cut by the token limit. "
        "Raise maxTokens.\n"
        "The whole table is in out. Its 'error' column has each cause. "
        "To ask only for what is missing, run the cell again with --resume out."
    )
    [saved] = cell.shown
    assert "3 · 60%" in saved["text/html"]
    assert not any(word in saved["text/html"] for word in ("request_key", "private", "<style"))
    assert cell.stdout == cell.stderr == ""


def test_the_value_is_still_the_table(kernel):
    kernel.ok("%%ai_map Bot ['a'] --into out\n${{ row }}")
    assert kernel.value("_ is out, type(out).__name__") == (True, "DataFrame")
    assert kernel.ok("r = %ai_map Bot ['a'] ${{ row }}").text.count("1 of 1 rows answered") == 1
    assert "request_key" in kernel.ok("r.columns").text


def test_a_replay_saves_the_same_view(kernel, server):
    kernel.ok(MOODS)
    script_moods(server)
    kernel.ok("%telo record view.jsonl --mode auto")
    recorded = kernel.ok(CELL)
    kernel.ok("%telo record view.jsonl --mode replay")
    replayed = kernel.ok(CELL)
    kernel.ok("%telo record off")
    assert recorded.shown == replayed.shown
    assert len(server.requests) == 6


def test_labels_failures_and_rows_show_while_it_runs(kernel, server):
    for _ in range(4):
        server.reply("spam")
    server.raw(400, {"error": {"message": "Too odd."}})
    server.reply(threading.Event())
    cell = kernel.run(
        "%%ai_map Bot range(9) --concurrency 1\n${{ row }}",
        interrupt_when=lambda message: "5 of 9 rows" in repr(message),
    )
    live = repr(cell.of_type("comm_open", "comm_msg"))
    for words in (" left", "4 · 100%", "Too odd.", ">spam</td>", "Stopping: waiting"):
        assert words in live
    assert "4 of 9 rows answered" in cell.text


def test_it_says_why_it_waits(kernel, server):
    server.raw(429, {"error": {"message": "Slow down"}}, {"Retry-After": "100"})
    cell = kernel.run(
        "%%ai_map Bot range(3) --concurrency 1\n${{ row }}",
        interrupt_when=lambda message: "Rate limited; waiting" in repr(message),
    )
    assert (cell.error, cell.shown) == ("Interrupted.", [])


def test_the_view_is_as_large_for_many_rows_as_for_few(kernel):
    code = "%%ai_map Bot [f'{{n % 40}} ' * 900 for n in range({})]\n${{{{ row[:2] }}}}"
    few, many = (kernel.ok(code.format(count)) for count in (80, 240))
    assert "33 others" in many.text
    assert len(repr(many.shown)) < len(repr(few.shown)) + 200 < 20_000
    assert VIEW in many.everything


@pytest.mark.parametrize(
    "rows",
    [
        f"pd.DataFrame({{'note': ['My key is {KEY}.']}}, index=['{KEY}'])",
        f"['{'x ' * 115}{KEY}']",
        "pd.DataFrame({'user': ['ann'], 'password': ['opensesame']})",
        "pd.DataFrame({'password': ['opensesame'] * 4})",
        "pd.Series(['postgres://ann:opensesame@db/shop'])",
        "[{'login': {'password': 'opensesame'}}]",
    ],
)
def test_no_secret_of_the_input_is_shown(kernel, server, rows):
    if "login" in rows:
        server.reply("Weak.")
    kernel.ok(f"import pandas as pd\nrows = {rows}")
    cell = kernel.ok("%%ai_map Bot rows\n${{ row }}")
    assert "[secret]" in cell.everything
    assert "opensesame" not in cell.everything
    assert KEY[:7] not in cell.everything


def test_rows_and_answers_stay_text(kernel):
    cell = kernel.ok("%%ai_map Bot ['<img src=x> $5 or $6']\n${{ row }}")
    html = cell.shown[0]["text/html"]
    assert "<img" not in html
    assert html.count("&lt;img src=x&gt; <span>$</span>5") == 2


def test_a_joined_table_says_where_an_answer_went_whose_name_was_taken(kernel, server):
    kernel.ok(f"{MOODS}\ndf = df.head(1).assign(mood='bad')")
    for options, is_told in (("--into out", False), ("--into out --join", True)):
        server.reply('{"mood": "good"}')
        cell = kernel.ok(CELL.replace("--into out", options))
        assert ("the answers are in mood_ai." in cell.text) is is_told
    assert kernel.value("[*out.mood, *out.mood_ai]") == ["bad", "good"]
