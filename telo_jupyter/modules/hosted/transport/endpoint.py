"""Where a model is served, and how to call it."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

DEFAULT_TIMEOUT = 600.0


@dataclass(frozen=True)
class Endpoint:
    """All that is sent comes from here: a client adds nothing from the environment."""

    base_url: str
    model: str
    key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    #: Beneath the options of each call.
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    #: Seconds that the server may take over the next piece of an answer.
    timeout: float = DEFAULT_TIMEOUT
    #: Whether the environment's proxies apply. They never do to loopback.
    use_proxies: bool = True
    #: By error code, a sentence to show in place of the usual advice.
    fixes: Mapping[str, str] = field(default_factory=dict)
    #: Names the server in messages and `providerData`, where its address changes between runs.
    name: str | None = None

    @cached_property
    def origin(self) -> str:
        """The server's name, which holds no credential."""
        return self.name or public_address(self.base_url)

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""

    @property
    def is_loopback(self) -> bool:
        try:
            address = ipaddress.ip_address(self.host)
        except ValueError:
            return self.host == "localhost" or self.host.endswith(".localhost")
        # Servers print 0.0.0.0 as their address, and it reaches this machine.
        return address.is_loopback or address.is_unspecified

    def own_data(self, carrier: Mapping[str, Any]) -> Mapping[str, Any]:
        """The `providerData` of a message or tool call if this server made it, else nothing."""
        data = carrier.get("providerData")
        return data if isinstance(data, Mapping) and data.get("origin") == self.origin else {}


def public_address(url: str) -> str:
    """`url` in one spelling, without its user, password and query."""
    parts = urlsplit(url)
    usual_port = ":443" if parts.scheme == "https" else ":80"
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(usual_port)
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
