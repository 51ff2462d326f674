"""The `anthropic` SDK. Importing it is slow, so that waits for the first call."""

from collections.abc import Callable
from functools import partial

from telo_jupyter.modules.anthropic.request import is_anthropic
from telo_jupyter.modules.hosted.client import Connection
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint

#: The version that our requests and our reader are written for, whichever the SDK's is.
API_VERSION = "2026-10-21"


def connect(endpoint: Endpoint, redact: Callable[[str], str]) -> Connection:
    import anthropic

    from telo_jupyter.modules.hosted.transport.http import SdkConnection

    headers = {"anthropic-version": API_VERSION}
    if endpoint.key and not is_anthropic(endpoint):
        # Many gateways read only this older header.
        headers["x-api-key"] = endpoint.key
    new_client = partial(anthropic.AsyncAnthropic, open_telemetry=False)
    return SdkConnection(anthropic, new_client, endpoint, headers, redact)
