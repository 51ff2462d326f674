"""Calls to a chat completions client from a test that is not async."""

import asyncio
from contextlib import aclosing

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.hosted.client import Client
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.openai.chat_request import ChatRequest
from tests.support.context import FakeContext

HELLO = {"messages": [{"role": "user", "content": "Hello"}]}


def with_client(url, work, context=None, **fields):
    """The result of `await work(client)`."""

    async def run():
        endpoint = Endpoint(url, **{"model": "m", **fields})
        client = Client(ChatRequest, endpoint, context or FakeContext())
        try:
            return await work(client)
        finally:
            await client.close()

    return asyncio.run(run())


def invoke(url, request=HELLO, **fields):
    return with_client(url, lambda client: client.invoke(request), **fields)


def stream(url, request=HELLO, **fields):
    """The parts that arrived, and the error that ended them or `None`."""
    return with_client(url, lambda client: drain(client.stream(request)), **fields)


async def drain(parts):
    arrived = []
    try:
        async with aclosing(parts):
            async for part in parts:
                arrived.append(part)
    except InvokeError as error:
        return arrived, error
    return arrived, None


def text_of(parts, kind="text-delta"):
    return "".join(part["delta"] for part in parts if part["type"] == kind)
