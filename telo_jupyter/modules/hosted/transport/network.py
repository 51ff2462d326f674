"""The proxy and the certificates that this machine uses to reach an address."""

import ssl
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from telo_jupyter.plugin.system.http import certificates_for, is_http_address, is_loopback


def proxy_for(url: str) -> str | None:
    """aiohttp's own `trust_env` would also send the passwords of `.netrc`."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or is_loopback(url) or proxy_bypass(parts.netloc):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not is_http_address(proxy):
        raise ValueError("A proxy's address must start with http:// or https://.")
    return proxy


def certificates(url: str) -> ssl.SSLContext | bool:
    """Raises `OSError` if they cannot be read."""
    if urlsplit(url).scheme != "https":
        return True
    # It finds the system's authorities on every platform, which Python's `ssl` does not.
    from httpx2 import create_ssl_context

    return create_ssl_context(certificates_for(url))
