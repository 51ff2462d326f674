"""What a person reads when a call fails."""

import logging
import socket
import traceback

import pytest

from telo_jupyter.errors import TransientError
from tests.support.chat_client import stream, text_of
from tests.support.chat_server import SEVER, ChatServer, chunk

KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server


def failure(server, status, body, headers=None, **fields):
    server.raw(status, body, headers)
    server.raw(status, body, headers)
    return stream(server.url, **fields)[1]


def said(message, **members):
    return {"error": {"message": message, **members}}


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (401, "", "ERR_AUTHENTICATION"),
        (400, '[{"error": {"message": "API key not valid."}}]', "ERR_AUTHENTICATION"),
        (403, said("The token has expired"), "ERR_AUTHENTICATION"),
        (403, said("Your region is not supported"), "ERR_PROVIDER"),
        (403, said("No access", code="model_not_found"), "ERR_MODEL_NOT_FOUND"),
        (404, said("model 'x' not found, try pulling it first"), "ERR_MODEL_NOT_FOUND"),
        (400, said("x is not a valid model ID"), "ERR_MODEL_NOT_FOUND"),
        (404, "404 page not found", "ERR_MODEL_NOT_FOUND"),
        (429, said("Check your plan", type="insufficient_quota"), "ERR_QUOTA_EXCEEDED"),
        (402, "", "ERR_QUOTA_EXCEEDED"),
        (429, said("You exceeded your quota of requests per minute"), "ERR_RATE_LIMITED"),
        (200, said("Slow down", code=429), "ERR_RATE_LIMITED"),
        (400, said("Too much", code="context_length_exceeded"), "ERR_CONTEXT_LENGTH"),
        (500, said("the request exceeds the available context size"), "ERR_CONTEXT_LENGTH"),
        (400, said("prompt is too long: 9 tokens > 8 maximum"), "ERR_CONTEXT_LENGTH"),
        (400, said("Unsupported value: 'temperature'"), "ERR_PROVIDER"),
        (503, "<html>\n" * 500, "ERR_PROVIDER"),
        (500, "Traceback\n" * 500, "ERR_PROVIDER"),
        (200, "<html><title>Sign in</title></html>", "ERR_PROVIDER"),
        (200, '{"choices": [{"message": {"content": "Ni', "ERR_STREAM_CUT"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_codes(server, status, body, code):
    error = failure(server, status, body)
    assert error.code == code
    assert error.message.startswith("Gpt (AiOpenai.OpenaiModel): ")
    assert len(error.message.splitlines()) <= 4
    assert len(error.message) < 700


def test_a_message_names_the_resource_the_cause_and_the_fix(server):
    error = failure(server, 404, said("The model `m` does not exist"))
    assert error.message == (
        f"Gpt (AiOpenai.OpenaiModel): {server.url} has no model 'm' (HTTP 404).\n"
        "  The model `m` does not exist\n"
        "Check the spelling of model, and that your key may use it."
    )


def test_the_caller_may_word_the_fix_and_name_the_server(server):
    fixes = {"ERR_PROVIDER": "Lower threads."}
    assert failure(server, 500, "", fixes=fixes, name="llama.cpp").message == (
        "Gpt (AiOpenai.OpenaiModel): llama.cpp failed to answer (HTTP 500).\nLower threads."
    )


def test_a_server_that_is_not_running():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        _, error = stream(url)
    assert error.code == "ERR_NETWORK_UNREACHABLE"
    assert f"cannot reach {url}.\n" in error.message
    assert not isinstance(error, TransientError)


def test_text_arrives_before_a_lost_connection_is_reported(server):
    server.reply("Nine", " ro", SEVER)
    parts, error = stream(server.url)
    assert (text_of(parts), error.code) == ("Nine ro", "ERR_STREAM_CUT")
    assert not isinstance(error, TransientError)


def test_a_connection_lost_after_the_finish_reason_loses_nothing(server):
    server.raw(body=[chunk({"content": "Nine"}, "stop"), SEVER])
    parts, error = stream(server.url)
    assert (parts[-1], error) == ({"type": "finish", "finishReason": "stop"}, None)


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (401, said(f"Incorrect API key: {KEY}")),
        (401, said(f"Incorrect API key: {KEY[:12]}********{KEY[-4:]}.")),
        (500, "x" * 385 + KEY),
        (500, '{"echo": "' + KEY.replace("-", "\\u002d") + '"}'),
        (200, chunk(error=KEY)),
        (200, f'data: {{"{KEY}\n\n'),
    ],
    ids=["echoed", "starred", "at the cut", "escaped", "in a stream", "in broken JSON"],
)
def test_an_echoed_key_is_shown_nowhere(server, caplog, status, body):
    caplog.set_level(logging.DEBUG)
    error = failure(server, status, body, key=KEY)
    assert "[redacted]" in error.message
    assert error.__cause__ is error.__context__ is None
    everything = f"{error!r} {error.data} {traceback.format_exception(error)} {caplog.text}"
    assert KEY[:12] not in everything


def test_a_key_echoed_in_a_header_stays_out_of_logs(server, caplog):
    caplog.set_level(logging.DEBUG)
    error = failure(server, 401, "", {"WWW-Authenticate": f"Bearer {KEY} is wrong"}, key=KEY)
    assert "401" in error.message
    assert KEY not in caplog.text


def test_a_redirect_is_not_followed(server):
    with ChatServer() as other:
        error = failure(server, 307, "", {"Location": f"{other.url}/chat/completions?t=1"})
    assert not other.connections
    assert f"To {other.url}/chat/completions\n" in error.message
