"""A stand-in for the whole network, so that a vendor's own address is never reached."""

import json
from dataclasses import dataclass
from email.message import Message

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from tests.support.protocols import SERVERS


@dataclass
class Request:
    url: str
    #: As they arrived. Case-insensitive; a missing header reads as `None`.
    headers: Message
    body: dict
    proxy: str | None


class Network:
    """Sends each request to a server on loopback, and notes where it would have gone."""

    def __init__(self, monkeypatch):
        self.requests = []
        #: What each answer says.
        self.text = "Hi"
        self.status = 200
        post = aiohttp.ClientSession.post

        async def diverted(session, url, *, proxy, **arguments):
            async def answer(request):
                headers = Message()
                for name, value in request.headers.items():
                    headers[name] = value
                self.requests.append(Request(url, headers, json.loads(await request.read()), proxy))
                return web.json_response(self._reply(URL(url).name), status=self.status)

            async with RawTestServer(answer) as server:
                return await post(session, server.make_url("/"), **arguments)

        monkeypatch.setattr(aiohttp.ClientSession, "post", diverted)

    @property
    def sent(self):
        return self.requests[-1].body

    def _reply(self, route):
        if route == "completions":
            return {"choices": [{"message": {"content": self.text}, "finish_reason": "stop"}]}
        return SERVERS[route].whole(self.text, "", [], None)
