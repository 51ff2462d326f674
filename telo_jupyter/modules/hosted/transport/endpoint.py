"""Where a model is served, and how to call it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from telo_jupyter.plugin.system.http import public_address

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
    #: By error code, a sentence to show in place of the usual advice.
    fixes: Mapping[str, str] = field(default_factory=dict)
    #: Names the server in messages and `providerData`, where its address changes between runs.
    name: str | None = None

    @cached_property
    def origin(self) -> str:
        """The server's name, which holds no credential."""
        return self.name or public_address(self.base_url)

    @cached_property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""
