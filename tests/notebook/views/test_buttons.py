"""What the kernel tells the extension, and what it takes from it. tests/browser has the rest."""

import pytest

from telo_jupyter.notebook.views.buttons import STATUS
from tests.support.kernel import Kernel

DECLARATIONS = """%%telo
kind: AiOpenai.OpenaiModel
metadata: {name: M}
model: scripted
baseUrl: URL
---
kind: Ai.Agent
metadata: {name: Tidy}
model: !ref M
toolProviders: [{provider: {kind: Python.Tools, functions: [delete]}, approve: all}]
"""
TOOLS = "%load_ext telo_jupyter\ndeleted = []\ndef delete(path: str): deleted.append(path)"


@pytest.fixture
def shell(module_kernel, server):
    module_kernel.ok(TOOLS)
    module_kernel.ok(DECLARATIONS.replace("URL", server.url))
    return module_kernel


def test_a_reply_answers_only_the_question_that_it_names(shell, server):
    server.reply(tool_calls=[("delete", {"path": "draft"}), ("delete", {"path": "census"})])
    server.reply("Done.")
    client, statuses, questions = shell.client, [], []

    def reply(question, value):
        request = {"msg_type": "input_request", "msg_id": question["id"]}
        client.stdin_channel.send(client.session.msg("input_reply", {"value": value}, request))

    def on_output(message):
        if not (status := message["content"].get("data", {}).get(STATUS)):
            return
        statuses.append(status)
        if status["question"] and status["question"] not in questions:
            questions.append(status["question"])
            reply(questions[0], "y")
            if len(questions) == 2:
                reply(questions[1], "n")

    client.execute_interactive(
        "%ai_agent Tidy Go", output_hook=on_output, stdin_hook=lambda _: None, timeout=240
    )
    assert shell.value("deleted") == ["draft"]
    assert 'delete({"path": "census"})' in questions[1]["text"]
    assert [status["running"] for status in statuses] == [True] * (len(statuses) - 1) + [False]


def test_last_shows_and_returns_an_answer_and_a_batch(shell, server):
    server.reply("Nine")
    shell.ok("first = %ai_text M Count")
    shell.ok("%ai_text M --dry-run Never sent")
    assert shell.ok("%telo last").text.startswith("Nine")
    shell.ok("again = %telo last")
    assert shell.value("again is first")

    batch = shell.ok("%%ai_map M ['a']\nSay ${{ row }}")
    assert shell.ok("%telo last").shown == batch.shown
    shell.ok("table = %telo last")
    assert shell.value("list(table.text)") == ["Say a"]


def test_last_says_when_there_is_nothing(tmp_path):
    with Kernel(tmp_path) as fresh:
        cell = fresh.run("%load_ext telo_jupyter\n%telo last")
    assert "No magic has asked a model since this kernel started." in cell.error
