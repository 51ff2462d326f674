"""The fields and the controller of `AiAnthropic.AnthropicModel`."""

import re
from functools import partial
from importlib.util import find_spec
from typing import Annotated

from pydantic import AfterValidator, Field

from telo_jupyter.errors import missing_extra
from telo_jupyter.modules.anthropic.request import MessagesRequest
from telo_jupyter.modules.anthropic.sdk import connect
from telo_jupyter.modules.hosted.client import Client
from telo_jupyter.modules.hosted.config import HostedConfig, checked_address
from telo_jupyter.modules.hosted.credentials import Vendor
from telo_jupyter.modules.hosted.model import HostedModel
from telo_jupyter.plugin import Context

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


class AnthropicModel(HostedModel):
    def __init__(self, config: AnthropicConfig, context: Context) -> None:
        super().__init__(config, context, ANTHROPIC, partial(Client, MessagesRequest, connect))

    async def _start(self) -> Client:
        # Before anyone is asked for a key.
        if find_spec("anthropic") is None:
            raise missing_extra(self._context.label, "anthropic")
        return await super()._start()
