import json
import subprocess
import sys

import nbclient
import nbformat
import pytest

from telo_jupyter.modules.ai.result import Result
from telo_jupyter.notebook.views import live
from telo_jupyter.plugin import Progress

PRELUDE = """
import types, ipywidgets
from telo_jupyter.plugin.calls.usage import Usage
from telo_jupyter.modules.ai.result import Result, Step, ToolRun
from telo_jupyter.notebook.views import buttons, draft, live
from telo_jupyter.plugin import Progress

clock = types.SimpleNamespace(now=100.0)
live.time = draft.time = buttons.time = types.SimpleNamespace(monotonic=lambda: clock.now)

def stream(deltas, seconds, state="finished"):
    result = Result("Bot", "tiny")
    view = live.open_view(result)
    for delta in deltas:
        result.text += delta
        clock.now += seconds / len(deltas)
        view.draw(None)
    result.state, result.finish_reason = state, "stop"
    view.close()
"""
SECTION = (
    "## A heading\n\nSome **bold** words, `code` and $x^2$. " + "More plain words follow. " * 12
) + "\n\n- one\n- two\n\n```python\ndef f(x):\n    return x + 1  # more\n```\n\n"
TEXTS = {
    "markdown": SECTION * 70,
    "one paragraph": "words " * 5000,
    "one listing": "```python\n" + "total = total + price(item)\n" * 1100,
}


@pytest.fixture(scope="module")
def shell(module_kernel):
    module_kernel.ok(PRELUDE)
    return module_kernel


def sent(cell):
    return sum(len(json.dumps(message, default=str)) for message in cell.messages)


def streamed(shell, text, count, seconds):
    size = len(text) / count
    deltas = [text[round(n * size) : round((n + 1) * size)] for n in range(count)]
    return shell.ok(f"stream({deltas!r}, {seconds})")


def drawn(cell):
    states = [content["data"].get("state", {}) for content in cell.of_type("comm_open", "comm_msg")]
    return [state["value"] for state in states if "value" in state]


@pytest.mark.parametrize("seconds", [0, 10])
@pytest.mark.parametrize("kind", TEXTS)
def test_five_thousand_deltas_send_at_most_300_kb(shell, kind, seconds):
    cell = streamed(shell, TEXTS[kind][:29_000], 5000, seconds)
    assert sent(cell) <= 300_000
    assert len(drawn(cell)) > 2 * seconds
    assert cell.text.startswith(TEXTS[kind][:28_990])


def test_ten_times_the_deltas_send_at_most_twelve_times_the_bytes(shell):
    short, long = (streamed(shell, SECTION * 35 * n, 2500 * n, 5 * n) for n in (1, 10))
    assert sent(long) <= 12 * sent(short)


def test_nothing_is_sent_while_nothing_changes(shell):
    assert len(drawn(shell.ok("stream(['Hi'] + [''] * 20, 2)"))) == len(
        drawn(shell.ok("stream(['Hi'], 0.1)"))
    )


def test_a_failure_keeps_the_text_so_far_and_shows_nothing_if_there_is_none(shell):
    assert (
        "Half\n\n[Failed: this answer is partial.]"
        in shell.ok("stream(['Half'], 1, 'failed')").text
    )
    assert shell.ok("stream([''], 1, 'failed')").shown == []


def test_a_replay_is_marked_live_and_not_in_the_saved_form(shell):
    cell = shell.ok(
        "view = live.open_view(Result('Bot', text='Hi', state='finished', replayed=True, "
        "stable=True)); view.draw(None, now=True); view.close()"
    )
    assert "replayed" in drawn(cell)[-1]
    assert "replayed" not in repr(cell.shown)


def test_widgets_do_not_pile_up(shell):
    count = "len(ipywidgets.widgets.widget._instances)"
    calls = "for n in range({}): stream(['Hi'], 10 * (n % 2))"
    shell.ok(calls.format(10))
    before = shell.value(count)
    shell.ok(calls.format(40))
    assert shell.value(count) == before


def test_a_quiet_view_sends_nothing_without_progress(shell):
    cell = shell.ok("view = live.progress_view()\nview.draw(None, now=True); view.close()")
    assert [m["msg_type"] for m in cell.messages if m["msg_type"] != "status"] == []


def test_strict_nbval_ignores_a_progress_bar_and_notices_a_changed_answer(tmp_path):
    cells = [
        PRELUDE + "import os; first = not os.path.exists('ran'); open('ran', 'w').close()",
        "def wait(shows):\n"
        "    view = live.progress_view()\n"
        "    view.draw(Progress('Downloading', 1, 2) if shows else None); view.close()",
        "wait(first)",
        "wait(not first)",
        "stream(['Same', ' answer'], 10 * first)",
        "stream([f'Changed {first}'], 1)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells])
    nbclient.execute(notebook, cwd=str(tmp_path))
    assert [output.data for output in notebook.cells[2].outputs] == [{}, {}]
    nbformat.write(notebook, tmp_path / "run.ipynb")
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "run.ipynb"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 5 passed" in report
    assert "FAILED run.ipynb::Cell 5" in report

    command = [sys.executable, "-m", "nbconvert", "--to=html", "--stdout", "run.ipynb"]
    converted = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ">Same answer</p>" in converted.stdout


def test_a_terminal_gets_plain_text_as_it_arrives(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    result = Result("Bot", "tiny")
    view = live.open_view(result)
    view.draw(Progress("Downloading", 1, 2))
    out, err = capsys.readouterr()
    assert (out, "Downloading" in err) == ("", True)
    result.text = "One\x1b[2J\r"
    view.draw(None)
    assert capsys.readouterr().out == "One�[2J"
    result.text, result.state, result.finish_reason = result.text + "\ntwo", "finished", "stop"
    view.close()
    assert capsys.readouterr().out == "\ntwo\n\n[tiny · tokens unknown · stop]\n"


def drafts(cell):
    updates = cell.of_type("update_display_data")
    return [each["data"]["text/html"] for each in updates if "telo" in each["metadata"]]


def test_a_draft_follows_the_answer_and_is_gone_at_the_end(shell):
    cell = shell.ok("stream(['**One**', ' two'], 4)")
    assert all("Unfinished" in draft for draft in drafts(cell))
    assert "<strong>One</strong> two" in drafts(cell)[-1]
    ends = {c["transient"]["display_id"]: c["data"] for c in cell.of_type("update_display_data")}
    del ends["telo-status"]
    assert list(ends.values()) == [{"text/plain": ""}] * 2


def test_a_draft_that_would_cost_too_much_keeps_the_words_as_text(shell):
    text = "```python\n" + "if a < 1: print('<b>')\n" * 200
    latest = drafts(shell.ok(f"stream([{text!r}], 1)"))[-1]
    assert latest.count("if a &lt; 1: print('&lt;b&gt;')\n") == 200
