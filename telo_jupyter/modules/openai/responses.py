"""A model behind the Responses protocol."""

from __future__ import annotations

from telo_jupyter.modules.hosted.client import Client, Connection
from telo_jupyter.modules.openai.responses_request import ResponsesRequest
from telo_jupyter.plugin import Json


class ResponsesClient(Client[ResponsesRequest]):
    def _request(self, inputs: Json, stream: bool) -> ResponsesRequest:
        return ResponsesRequest(inputs, self._endpoint, self._context.label, stream)

    def _open(self, path: str) -> Connection:
        from telo_jupyter.modules.openai import sdk

        return sdk.Connection(self._endpoint, path, self._context.redact)
