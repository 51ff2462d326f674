"""Which address gets which credentials. Nothing here reaches the network."""

import asyncio
import os

import pytest
from pydantic import ValidationError

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.hosted.config import HostedConfig
from telo_jupyter.modules.openai.model import OpenaiConfig, OpenaiModel
from tests.support.chat_client import HELLO
from tests.support.context import FakeContext
from tests.support.network import Network

OTHER = "https://models.example/v1"
AMBIENT = {
    "OPENAI_API_KEY": "ambient-key\n",
    "OPENAI_ADMIN_KEY": "ambient-admin",
    "OPENAI_ORG_ID": "ambient-org",
    "OPENAI_PROJECT_ID": "ambient-project",
    "OPENAI_CUSTOM_HEADERS": "X-Team: ambient-team\nUser-Agent: ambient-agent",
}


class ModelOnNetwork(Network):
    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self.context = FakeContext(env=os.environ)

    def call(self, inputs=HELLO, **fields):
        async def run():
            try:
                await model.invoke(inputs)
            finally:
                await model.close()

        model = OpenaiModel(OpenaiConfig(model="m", api="chat", **fields), self.context)
        asyncio.run(run())
        return self.requests[-1]


@pytest.fixture
def network(monkeypatch):
    for name in list(os.environ):
        if name.startswith("OPENAI_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in AMBIENT.items():
        monkeypatch.setenv(name, value)
    return ModelOnNetwork(monkeypatch)


@pytest.mark.parametrize("fields", [{}, {"baseUrl": "https://API.openai.com:443/v1/"}])
def test_the_default_address_gets_what_the_environment_holds(network, fields):
    request = network.call(options={"maxTokens": 5}, **fields)
    assert request.url == "https://api.openai.com/v1/chat/completions"
    assert request.headers["Authorization"] == "Bearer ambient-key"
    assert request.headers["OpenAI-Organization"] == "ambient-org"
    assert request.headers["OpenAI-Project"] == "ambient-project"
    assert request.headers["X-Team"] == "ambient-team"
    assert request.body["max_completion_tokens"] == 5


@pytest.mark.parametrize("key", [None, "", " own-key\n"])
@pytest.mark.parametrize(
    "url",
    [OTHER, "http://api.openai.com/v1", "https://api.openai.com.example/v1"],
)
def test_another_address_gets_none_of_it(network, monkeypatch, url, key):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: ambient\nAccept: ambient")
    headers = network.call(baseUrl=url, apiKey=key).headers
    assert "ambient" not in str(headers)
    assert headers.get("Authorization") == ("Bearer own-key" if key else None)


def test_the_default_address_gets_a_pdf_as_a_file(network):
    pdf = {"type": "file", "data": b"%PDF-", "mediaType": "application/pdf", "name": "a.pdf"}
    request = network.call({"messages": [{"role": "user", "content": [pdf]}]})
    assert request.body["messages"][0]["content"][0]["file"]["filename"] == "a.pdf"


def test_the_environment_may_move_the_default_address(network, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", OTHER)
    request = network.call()
    assert request.url == f"{OTHER}/chat/completions"
    assert request.headers["Authorization"] == "Bearer ambient-key"
    assert "ambient" not in str(network.call(baseUrl="https://api.openai.com/v1").headers)
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "Authorization" not in network.call().headers


def test_a_declared_key_wins_over_ambient_ones(network, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer ambient")
    assert network.call(apiKey="own-key").headers["Authorization"] == "Bearer own-key"


def test_openai_is_not_called_without_a_key(network, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(InvokeError, match="OPENAI_API_KEY"):
        network.call()
    assert not network.requests


def test_a_keyless_call_that_is_refused_says_why_no_key_went(network):
    network.status = 401
    with pytest.raises(InvokeError, match="OPENAI_API_KEY is for the default address only"):
        network.call(baseUrl=OTHER)


@pytest.mark.parametrize("key", ["first-half\nsecond-half", "“first-half”", "first-half\u200b"])
def test_a_damaged_key_is_refused_and_not_shown(network, key):
    with pytest.raises(InvokeError, match="apiKey has a line break or a character") as caught:
        network.call(apiKey=key)
    assert "half" not in caught.value.message
    assert not network.requests


def test_credentials_in_headers_and_the_address_are_protected(network):
    url = "https://ann:p%40ssword@models.example/v1?api-version=1"
    request = network.call(baseUrl=url, headers={"api-key": "azure-key", "X-Title": "Notebook"})
    assert request.url == f"{OTHER}/chat/completions?api-version=1"
    assert request.headers["Authorization"] == "Basic YW5uOnBAc3N3b3Jk"
    assert request.headers["api-key"] == "azure-key"
    assert {"p@ssword", "YW5uOnBAc3N3b3Jk", "azure-key"} <= network.context.protected
    assert "Notebook" not in network.context.protected


@pytest.mark.parametrize(
    ("host", "expected"),
    [("models.example", True), ("localhost", False), ("127.0.0.2", False), ("[::1]", False)],
)
def test_proxies_never_apply_to_loopback(network, monkeypatch, host, expected):
    monkeypatch.setenv("HTTP_PROXY", "http://proxy.example")
    assert bool(network.call(baseUrl=f"http://{host}:8000/v1").proxy) is expected


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"HTTPS_PROXY": "proxy.example:3128"}, "http://proxy.example:3128"),
        ({"all_proxy": "http://proxy.example"}, "http://proxy.example"),
        ({"HTTPS_PROXY": "http://a.example", "ALL_PROXY": "socks5://b"}, "http://a.example"),
        ({"HTTP_PROXY": "http://proxy.example"}, None),
        ({"HTTPS_PROXY": "http://proxy.example", "NO_PROXY": "intranet, .example"}, None),
    ],
)
def test_the_environment_chooses_the_proxy(network, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert network.call(baseUrl=OTHER).proxy == expected


def test_a_password_in_netrc_is_not_sent(network, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login ann password ambient\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert "Authorization" not in network.call(baseUrl=OTHER).headers


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OPENAI_BASE_URL", "localhost:8000"),
        ("OPENAI_ORG_ID", "é"),
        ("OPENAI_CUSTOM_HEADERS", "a b: c"),
        ("HTTPS_PROXY", "gopher://proxy.example"),
    ],
)
def test_a_bad_variable_is_named(network, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InvokeError, match=variable):
        network.call()


@pytest.mark.parametrize(
    "fields",
    [
        {"baseUrl": "hidden:11434/v1"},
        {"baseUrl": "http://host:hidden/v1"},
        {"baseUrl": f"{OTHER}?key=hidden"},
        {"headers": {"X-Key": "hidden\nmore"}},
        {"headers": {"X-Key hidden": ""}},
        {"headers": {"Content-Length": "1"}},
        {"timeout": 0},
    ],
)
def test_bad_fields_are_refused_without_being_quoted(fields):
    with pytest.raises(ValidationError) as caught:
        HostedConfig.model_validate({"model": "m", **fields})
    assert "hidden" not in str(caught.value)


def test_a_snapshot_holds_no_credential():
    config = OpenaiConfig.model_validate(
        {
            "model": "m",
            "apiKey": "hidden",
            "baseUrl": "https://ann:hidden@models.example/v1",
            "headers": {"X-Gateway": "hidden"},
            "options": {"maxTokens": 5, "apiKey": "hidden"},
            "maxRetries": 1,
        }
    )
    assert OpenaiModel(config, FakeContext()).snapshot() == {
        "model": "m",
        "baseUrl": OTHER,
        "options": {"maxTokens": 5},
        "maxRetries": 1,
    }
    assert "hidden" not in repr(config)
