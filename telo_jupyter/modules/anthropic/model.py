"""The fields and the controller of `AiAnthropic.AnthropicModel`."""

import re
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, Field

from telo_jupyter.modules.ai.chat.model import Model
from telo_jupyter.modules.anthropic.request import MessagesRequest, is_anthropic
from telo_jupyter.modules.hosted.client import Client
from telo_jupyter.modules.hosted.config import HostedConfig, checked_address
from telo_jupyter.modules.hosted.credentials import Vendor
from telo_jupyter.modules.hosted.model import HostedModel
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.plugin import Context, Json

#: The version that our requests and our reader are written for.
API_VERSION = "2026-10-21"
ANTHROPIC = Vendor(
    address="https://api.anthropic.com",
    address_variable="ANTHROPIC_BASE_URL",
    key_variable="ANTHROPIC_API_KEY",
    headers_variable="ANTHROPIC_CUSTOM_HEADERS",
    header_variables={},
    price_list="anthropic",
    model_names="claude-",
    token_variable="ANTHROPIC_AUTH_TOKEN",
)


def _without_version(url: str) -> str:
    return re.sub(r"(?<!/)/v1/?(?=\?|$)", "", checked_address(url), count=1)


class AnthropicConfig(HostedConfig):
    base_url: Annotated[str, AfterValidator(_without_version)] | None = Field(
        default=None,
        repr=False,
        description="The address of the API, such as `http://localhost:8080`.",
    )


class AnthropicResource(Model):
    def heeds_confidence(self, settings: Json, request: Json) -> bool:
        """The protocol has no log-probabilities."""
        return False


class AnthropicModel(HostedModel):
    def __init__(self, config: AnthropicConfig, context: Context) -> None:
        super().__init__(config, context, ANTHROPIC, _client_for)


def _client_for(endpoint: Endpoint, context: Context) -> Client:
    headers = {"anthropic-version": API_VERSION}
    if endpoint.key and not is_anthropic(endpoint):
        # Many gateways read only this older header.
        headers["x-api-key"] = endpoint.key
    endpoint = replace(endpoint, headers={**headers, **endpoint.headers})
    return Client(MessagesRequest, endpoint, context)
