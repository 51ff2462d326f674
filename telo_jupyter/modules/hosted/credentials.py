"""Deciding which address gets which credentials."""

import base64
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import unquote, urlsplit

from telo_jupyter.errors import ERR_AUTHENTICATION, InvokeError
from telo_jupyter.modules.hosted.config import HostedConfig, checked_address
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.plugin import Context
from telo_jupyter.plugin.secrets import protect_settings
from telo_jupyter.plugin.system.http import checked_headers, public_address

T = TypeVar("T")
_KEY_HEADERS = {"authorization", "api-key", "x-api-key"}


@dataclass(frozen=True)
class Vendor:
    """A vendor's own address, and the environment variables that its SDK reads."""

    address: str
    address_variable: str
    key_variable: str
    #: Holds lines of `Name: value`.
    headers_variable: str
    #: By header, the variable that holds its value.
    header_variables: Mapping[str, str]
    #: Its id in the price list, and a pattern for how its models' names start.
    price_list: str
    model_names: str
    #: Read when `key_variable` is not set.
    token_variable: str | None = None


def default_address(vendor: Vendor, context: Context) -> str:
    return (context.env(vendor.address_variable) or "").strip() or vendor.address


async def resolve_endpoint(config: HostedConfig, vendor: Vendor, context: Context) -> Endpoint:
    """What the environment holds goes to the default address, and to no other."""
    default = default_address(vendor, context)
    url = config.base_url or _checked(checked_address, default, vendor.address_variable, context)
    is_default = _is_same_address(url, default)
    headers = _lowered({**_basic_authorization(url, context), **config.headers})
    key, source = config.api_key, "apiKey"
    holders = "headers, baseUrl or apiKey"
    if is_default:
        ambient = _ambient_headers(vendor, context)
        if key is not None or headers.keys() & _KEY_HEADERS:
            ambient = {name: value for name, value in ambient.items() if name not in _KEY_HEADERS}
        else:
            source, holders = vendor.key_variable, vendor.headers_variable
            if (token := vendor.token_variable) and not context.env(source) and context.env(token):
                source = token
            needs_one = _is_same_address(url, vendor.address) and not ambient.keys() & _KEY_HEADERS
            key = await context.secret(source) if needs_one else context.env(source)
        headers = ambient | headers
    protect_settings(headers.items(), context)
    key = _checked_key(key, source, context)
    if headers.keys() & _KEY_HEADERS:
        fix = f"Check the credentials in {holders}."
    elif key:
        fix = f"Check that {source} is a current key for this server."
    elif is_default:
        fix = f"No key was sent. Set apiKey, or {vendor.key_variable}."
    else:
        fix = f"No key was sent. Set apiKey: {vendor.key_variable} is for the default address only."
    return Endpoint(
        base_url=url,
        model=config.model,
        key=key,
        headers=headers,
        options=config.options,
        timeout=config.timeout,
        fixes={ERR_AUTHENTICATION: fix},
    )


def _is_same_address(url: str, other: str) -> bool:
    with suppress(ValueError):
        return public_address(url) == public_address(other)
    return False


def _checked_key(key: str | None, source: str, context: Context) -> str | None:
    if not (key := (key or "").strip()):
        return None
    context.protect(key)
    if not re.fullmatch("[ -~]+", key):
        raise InvokeError(
            ERR_AUTHENTICATION,
            f"{context.label}: {source} has a line break or a character that is not ASCII.\n"
            "Copy the key again, with nothing around it.",
        )
    return key


def _ambient_headers(vendor: Vendor, context: Context) -> dict[str, str]:
    headers: dict[str, str] = {}
    for name, variable in vendor.header_variables.items():
        if value := context.env(variable):
            headers |= _checked(checked_headers, {name: value}, variable, context)
    lines = (context.env(vendor.headers_variable) or "").split("\n")
    pairs = (line.split(":", 1) for line in lines if ":" in line)
    custom = {name.strip(): value for name, value in pairs}
    return _lowered(headers | _checked(checked_headers, custom, vendor.headers_variable, context))


def _basic_authorization(url: str, context: Context) -> dict[str, str]:
    """The user and password in an address, as a header: addresses end up in logs."""
    parts = urlsplit(url)
    if not parts.username and not parts.password:
        return {}
    if secret := parts.password or parts.username:
        context.protect(secret)
        context.protect(unquote(secret))
    pair = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}


def _lowered(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


def _checked(check: Callable[[T], T], value: T, variable: str, context: Context) -> T:
    try:
        return check(value)
    except ValueError as error:
        problem = str(error)
    raise InvokeError("ERR_INVALID_ENVIRONMENT", f"{context.label}: {variable} {problem}.")
