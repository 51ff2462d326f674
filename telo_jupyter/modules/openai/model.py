"""The fields and the controller of `AiOpenai.OpenaiModel`."""

from typing import Literal

from pydantic import Field

from telo_jupyter.modules.hosted.client import Client
from telo_jupyter.modules.hosted.config import HostedConfig
from telo_jupyter.modules.hosted.credentials import Vendor
from telo_jupyter.modules.hosted.model import HostedModel
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.openai.chat_request import ChatRequest
from telo_jupyter.modules.openai.dialect import is_openai
from telo_jupyter.modules.openai.responses_request import ResponsesRequest
from telo_jupyter.plugin import Context

OPENAI = Vendor(
    address="https://api.openai.com/v1",
    address_variable="OPENAI_BASE_URL",
    key_variable="OPENAI_API_KEY",
    headers_variable="OPENAI_CUSTOM_HEADERS",
    header_variables={
        "OpenAI-Organization": "OPENAI_ORG_ID",
        "OpenAI-Project": "OPENAI_PROJECT_ID",
    },
    price_list="openai",
    model_names=r"gpt-(?!oss)|chatgpt-|o\d",
)


class OpenaiConfig(HostedConfig):
    api: Literal["chat", "responses"] | None = Field(
        default=None,
        description="The protocol. Default: `responses` at OpenAI's own address, `chat` elsewhere.",
    )


class OpenaiModel(HostedModel):
    def __init__(self, config: OpenaiConfig, context: Context) -> None:
        def client_for(endpoint: Endpoint, context: Context) -> Client:
            api = config.api or ("responses" if is_openai(endpoint) else "chat")
            request_type = ResponsesRequest if api == "responses" else ChatRequest
            return Client(request_type, endpoint, context)

        super().__init__(config, context, OPENAI, client_for)
