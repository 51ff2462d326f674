"""A model behind the chat completions protocol."""

from __future__ import annotations

from telo_jupyter.modules.hosted.client import Client, Connection
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.openai.chat_request import ChatRequest
from telo_jupyter.modules.openai.dialect import Dialect
from telo_jupyter.plugin import Context, Json

__all__ = ["ChatClient", "Endpoint"]


class ChatClient(Client[ChatRequest]):
    def __init__(self, endpoint: Endpoint, context: Context) -> None:
        super().__init__(endpoint, context)
        self._dialect = Dialect.expected_of(endpoint)

    def _request(self, inputs: Json, stream: bool) -> ChatRequest:
        return ChatRequest(inputs, self._endpoint, self._context.label, stream, self._dialect)

    def _learn_from(self, request: ChatRequest) -> None:
        if request.learnt:
            self._dialect = request.learnt

    def _open(self, path: str) -> Connection:
        from telo_jupyter.modules.openai import sdk

        return sdk.Connection(self._endpoint, path, self._context.redact)
