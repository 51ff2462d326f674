"""The request that each vendor gets, declared as the docs say. None reaches the network."""

import pytest
from anthropic.types import MessageCreateParams as Messages
from openai.types.chat import CompletionCreateParams as Chat
from openai.types.responses import ResponseCreateParams as Responses

from tests.support.llama_server import smollm_file
from tests.support.manual import ROOT, examples

PROVIDERS = examples(ROOT / "docs/providers.md")
BLOCKS = {example.heading: example.code for example in PROVIDERS}
GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions"
AZURE = "https://my-resource.openai.azure.com/openai/v1/responses"
#: By heading: the address, the variable that the key comes from, and the SDK's type of the body.
EXPECTED = {
    "OpenAI": ("https://api.openai.com/v1/responses", "OPENAI_API_KEY", Responses),
    "Azure OpenAI": (AZURE, "AZURE_OPENAI_API_KEY", Responses),
    "Anthropic": ("https://api.anthropic.com/v1/messages", "ANTHROPIC_API_KEY", Messages),
    "Gemini": (GEMINI, "GEMINI_API_KEY", Chat),
    "Ollama": ("http://localhost:11434/v1/chat/completions", None, Chat),
    "vLLM": ("http://localhost:8000/v1/chat/completions", None, Chat),
    "OpenRouter": ("https://openrouter.ai/api/v1/chat/completions", "OPENROUTER_API_KEY", Chat),
}


def test_every_documented_provider_is_tested():
    assert [example.heading for example in PROVIDERS] == [*EXPECTED, "A GGUF file"]


@pytest.mark.parametrize("heading", EXPECTED)
def test_a_vendor_gets_its_own_address_key_and_body(telo, network, monkeypatch, heading):
    for variable in filter(None, (variable for _, variable, _ in EXPECTED.values())):
        monkeypatch.setenv(variable, f"value-of-{variable}")
    url, variable, shape = EXPECTED[heading]
    telo.declare(BLOCKS[heading])
    assert telo[list(telo)[-1]].invoke(prompt="Hello").text == "Hi"
    (request,) = network.requests
    assert request.url == url
    assert request.headers.get("Authorization") == (variable and f"Bearer value-of-{variable}")
    assert f"model: {request.body['model']}" in BLOCKS[heading]
    assert request.body.keys() <= shape.__args__[0].__annotations__.keys()


@pytest.mark.real_model
def test_a_gguf_file_answers(telo, tmp_path):
    (tmp_path / "model.gguf").symlink_to(smollm_file())
    telo.declare(BLOCKS["A GGUF file"])
    result = telo["Mine"].invoke(prompt="Hello", options={"maxTokens": 3, "temperature": 0})
    assert result.text
    assert result.usage.completion_tokens <= 3
