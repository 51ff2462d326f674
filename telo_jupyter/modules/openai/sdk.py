"""The `openai` SDK. Importing it is slow, so that waits for the first call."""

from collections.abc import Callable

from telo_jupyter.modules.hosted.client import Connection
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint


def connect(endpoint: Endpoint, redact: Callable[[str], str]) -> Connection:
    import openai

    from telo_jupyter.modules.hosted.transport.http import SdkConnection

    return SdkConnection(openai, openai.AsyncOpenAI, endpoint, {}, redact)
