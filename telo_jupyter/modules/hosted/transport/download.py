"""Fetching a file that a server's answer points to. No key, header or cookie of ours goes along."""

import asyncio
import ipaddress
import socket
from functools import partial
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.failures import ERR_PROVIDER, Failure
from telo_jupyter.modules.hosted.transport.network import certificates, proxy_for
from telo_jupyter.plugin.system.http import is_http_address, is_loopback, public_address

MAX_BYTES = 50_000_000


async def download(url: str, endpoint: Endpoint) -> bytes:
    """Raises a `Failure` that is not tried again, since the answer has been paid for."""
    if not is_http_address(url):
        raise _failure("It is no http or https address.")
    try:
        async with asyncio.timeout(endpoint.timeout):
            return await _fetch(url, endpoint)
    except TimeoutError:
        reason = f"It took more than {endpoint.timeout:g} s"
    except aiohttp.ClientConnectorError as error:
        reason = str(error.os_error)
    except aiohttp.ClientResponseError as error:
        reason = f"HTTP {error.status}"
    except aiohttp.ClientError as error:
        reason = type(error).__name__  # Its text may quote the address, whose query is a signature.
    except (OSError, ValueError) as error:
        reason = str(error)
    raise _failure(f"{public_address(url)}: {reason}.")


async def _fetch(url: str, endpoint: Endpoint) -> bytes:
    proxy = proxy_for(url)
    own = set() if proxy else await _own_addresses(url, endpoint)
    connector = aiohttp.TCPConnector(
        ssl=await asyncio.to_thread(certificates, url),
        socket_factory=None if proxy else partial(_socket_for, own),
    )
    session = aiohttp.ClientSession(
        connector=connector,
        timeout=aiohttp.ClientTimeout(total=None),
        raise_for_status=True,
        requote_redirect_url=False,
    )
    # The address goes as it was written, or its signature would not fit.
    async with session, session.get(URL(url, encoded=True), proxy=proxy) as response:
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > MAX_BYTES:
                raise ValueError(f"It is past the limit of {MAX_BYTES / 1e6:g} MB")
        return bytes(body)


async def _own_addresses(url: str, endpoint: Endpoint) -> set[str]:
    """Those of the server that answered, if the file is said to be there."""
    host = urlsplit(url).hostname
    if host != endpoint.host and not (is_loopback(url) and is_loopback(endpoint.base_url)):
        return set()
    found = await asyncio.get_running_loop().getaddrinfo(host, None)
    return {str(address[4][0]) for address in found}


def _socket_for(own: set[str], address: aiohttp.AddrInfoType) -> socket.socket:
    """A server must not make us read from this machine or its network, even by a redirect."""
    family, kind, protocol, _, (host, *_) = address
    if host not in own and not ipaddress.ip_address(host).is_global:
        raise OSError("It is a private address, and not the server's own")
    return socket.socket(family, kind, protocol)


def _failure(reason: str) -> Failure:
    cause = "{server} answered with the address of a file, which cannot be fetched"
    fix = "Ask for the bytes in its place, with the option responseFormat: b64_json."
    return Failure(ERR_PROVIDER, cause, reason, fix)
