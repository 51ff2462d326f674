import threading

import pytest


def stop(kernel, server, code):
    server.reply(threading.Event())
    threading.Thread(
        target=lambda: server.waiting.wait(60) and kernel.manager.interrupt_kernel()
    ).start()
    assert kernel.run(code).error == "Interrupted."


def fail(kernel, server, code):
    server.raw(500, {"error": {"message": "No."}})
    assert "No." in kernel.run(code).error


def last_conversation(server):
    return [message["content"] for message in server.requests[-1].body["messages"]]


@pytest.mark.parametrize("end", [stop, fail])
def test_with_no_word_yet_into_holds_the_new_question_and_not_the_old_answer(kernel, server, end):
    kernel.ok("%ai_text Bot --into chat Old")
    end(kernel, server, "%ai_stream Bot --into chat New")
    assert kernel.value("chat.text") == ""
    kernel.ok("%ai_text Bot --after chat")
    assert last_conversation(server) == ["New"]


@pytest.mark.parametrize("end", [stop, fail])
def test_a_conversation_that_continues_itself_can_be_run_again(kernel, server, end):
    code = "%ai_text Bot --into chat --after chat Second"
    kernel.ok("%ai_text Bot --into chat First")
    end(kernel, server, code)
    kernel.ok(code)
    assert last_conversation(server) == ["First", "First", "Second"]


def test_a_question_that_was_never_put_leaves_no_conversation(kernel, server):
    kernel.ok("%ai_text Bot --into chat Old")
    assert "ERR_INVALID_SCHEMA" in kernel.run("%ai_text Bot --into chat --schema 1 New").error
    assert "'chat' is not defined" in kernel.run("%ai_text Bot --after chat More").error
