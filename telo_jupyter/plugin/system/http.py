"""What any module that speaks HTTP needs for its addresses, certificates and headers."""

import ipaddress
import os
import re
import ssl
from pathlib import Path
from urllib.parse import urlsplit

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_FRAMING_HEADERS = ("content-length", "transfer-encoding")


def is_http_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return is_whole and url.isprintable() and " " not in url


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    # Servers print 0.0.0.0 as their address, and it reaches this machine.
    return address.is_loopback or address.is_unspecified


def public_address(url: str) -> str:
    """`url` in one spelling, without its user, password and query."""
    parts = urlsplit(url)
    usual_port = ":443" if parts.scheme == "https" else ":80"
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(usual_port)
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}"


def certificate_bundle() -> str | None:
    """The file or folder of a network's own authorities, as `requests` and `curl` find it."""
    return os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or None


def certificates_for(url: str) -> ssl.SSLContext | bool:
    """An HTTP client's `verify`. Raises `OSError` if the bundle cannot be read."""
    bundle = certificate_bundle()
    if not bundle or urlsplit(url).scheme != "https":
        return True
    context = ssl.create_default_context()
    try:
        if Path(bundle).is_dir():
            context.load_verify_locations(capath=bundle)
        else:
            context.load_verify_locations(cafile=bundle)
    except OSError as error:
        raise OSError(f"cannot read the certificates in {bundle}: {error.strerror}") from None
    return context


def checked_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError("has a name with a character that a header cannot hold")
        if name.lower() in _FRAMING_HEADERS:
            raise ValueError(f"cannot set {name}, which follows from the request")
        if not re.fullmatch(r"[\t -~]*", value.strip()):
            raise ValueError(f"has a line break or a character that is not ASCII in {name}")
    return {name: value.strip() for name, value in headers.items()}
