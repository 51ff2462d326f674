"""JSON, base64, URLs, digests and ids."""

import base64
import hashlib
import hmac
import json
import re
import secrets
import time
import uuid
from functools import partial
from typing import Any, NoReturn
from urllib.parse import quote, unquote

from telo_jupyter.manifest.cel import budget
from telo_jupyter.manifest.cel.functions.signature import Table
from telo_jupyter.manifest.cel.values import Failure, Int, as_result
from telo_jupyter.manifest.json_text import compact_json

_DIGESTS = ("md5", "sha1", "sha256", "sha384", "sha512")
_UUID = re.compile(
    r"[0-9a-f]{8}-[0-9a-f]{4}-[1-8][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"
    r"|([0f])\1{7}(-\1{4}){3}-\1{12}",
    re.IGNORECASE,
)


def _json(value: Any) -> str:
    data = as_result(value)
    try:
        return compact_json(data)
    except (TypeError, ValueError):
        raise Failure("json() was given a value that has no JSON form.") from None


def _parse_json(text: str) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise Failure("The text is not JSON, which has no NaN or Infinity.")

    budget.spend(items=text.count(","))
    try:
        return json.loads(text.removeprefix("\ufeff"), parse_constant=refuse)
    except json.JSONDecodeError as error:
        raise Failure(f"The text is not JSON at line {error.lineno}:{error.colno}.") from None


def _bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else value


def _from_base64(text: str) -> bytes:
    bare = "".join(text.split()).rstrip("=")
    return base64.b64decode(bare + "=" * (-len(bare) % 4), altchars="-_", validate=True)


def _digest(algorithm: str, value: str | bytes) -> str:
    return hashlib.new(algorithm, _bytes(value)).hexdigest()


def _hmac(algorithm: str, key: str | bytes, message: str | bytes) -> str:
    if algorithm.lower() not in _DIGESTS:
        raise Failure(f"The first argument of hmac() is one of {', '.join(_DIGESTS)}.")
    return hmac.new(_bytes(key), _bytes(message), algorithm.lower()).hexdigest()


def _uuid1() -> uuid.UUID:
    # A random node, marked as such, keeps the machine's network address out of the id.
    return uuid.uuid1(node=secrets.randbits(48) | 1 << 40)


def _time_ordered(version: int, first_48: int, next_12: int) -> str:
    """Versions 6 and 7, which Python has only from 3.14."""
    high = first_48 << 16 | version << 12 | next_12
    return str(uuid.UUID(int=high << 64 | 0b10 << 62 | secrets.randbits(62)))


def _uuid_version(text: str) -> Int:
    if not _UUID.fullmatch(text):
        raise Failure("The text is not a UUID.")
    return Int(int(text[14], 16))


TABLE: Table = {
    "json(any)": _json,
    "parseJson(string)": _parse_json,
    "base64Encode(string)": lambda text: base64.b64encode(text.encode()).decode(),
    "base64Decode(string)": lambda text: _from_base64(text).decode(),
    "bytesToBase64(bytes)": lambda data: base64.b64encode(data).decode(),
    "bytesFromBase64(string)": _from_base64,
    "urlEncode(string)": lambda text: quote(text, safe="!*'()"),
    "urlDecode(string)": lambda text: unquote(text, errors="strict"),
    **{f"{name}(string|bytes)": partial(_digest, name) for name in _DIGESTS},
    "hmac(string, string|bytes, string|bytes)": _hmac,
    "uuidv1()": lambda: str(_uuid1()),
    "uuidv3(string, string)": lambda name, space: str(uuid.uuid3(uuid.UUID(space), name)),
    "uuidv4()": lambda: str(uuid.uuid4()),
    "uuidv5(string, string)": lambda name, space: str(uuid.uuid5(uuid.UUID(space), name)),
    "uuidv6()": lambda: _time_ordered(6, *divmod(_uuid1().time, 2**12)),
    "uuidv7()": lambda: _time_ordered(7, time.time_ns() // 10**6, secrets.randbits(12)),
    "uuidValidate(string)": lambda text: _UUID.fullmatch(text) is not None,
    "uuidVersion(string)": _uuid_version,
}
