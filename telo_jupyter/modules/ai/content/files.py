"""A path, bytes or an open file as its text, as an image part or as a file part."""

import base64
import io
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import webencodings

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.content import images
from telo_jupyter.plugin import Json

#: In base64, this still fits the vendors' largest request.
MAX_BYTES = 20_000_000

_SECRETS_FILE = re.compile(r"(.*\.env|\.envrc|\.env\.(?!example$|sample$|template$).*)", re.I)


def is_file(value: Any) -> bool:
    return isinstance(value, Path | bytes | bytearray | memoryview) or is_open_file(value)


def is_open_file(value: Any) -> bool:
    # A named temporary file only wraps one.
    is_wrapper = type(value).__module__ == "tempfile" and hasattr(value, "read")
    return is_wrapper or isinstance(value, io.IOBase)


def content_of(file: Any) -> str | list[Json]:
    path = _path_of(file)
    name = str(path) if path else f"The {type(file).__name__} object"
    if path and any(_SECRETS_FILE.fullmatch(each.name) for each in (path, path.resolve())):
        raise _refusal(f"{name} is a file for secrets, so it is never sent.")
    data = _read(file, name)
    if not data:
        raise _refusal(f"{name} is empty, or has been read to its end.")
    if len(data) > MAX_BYTES:
        raise _refusal(f"{name} is larger than {MAX_BYTES // 10**6} MB. Send a part of it.")
    if isinstance(data, bytes) and data.startswith(b"%PDF-"):
        return [_pdf_part(data, path.name if path else "document.pdf")]
    if isinstance(data, bytes) and (image := images.of_file(data, name)):
        return [image]
    return _text(data, name)


def _path_of(file: Any) -> Path | None:
    if isinstance(file, Path):
        return file
    name = getattr(file, "name", None)
    return Path(name) if name and isinstance(name, str | Path) else None


def _read(file: Any, name: str) -> str | bytes:
    """One more than the limit at most."""
    try:
        if is_open_file(file):
            return _from_the_start(file, name)
        if not isinstance(file, Path):
            return bytes(file[: MAX_BYTES + 1])
        path = file.expanduser()
        # Reading a pipe or a device may never end.
        if path.exists() and not path.is_file():
            raise _refusal(f"{name} is not a file. To send its name, write str(path).")
        with path.open("rb") as opened:
            return opened.read(MAX_BYTES + 1)
    except UnicodeError:
        raise _refusal(f'{name} is not text in that encoding. Open it with "rb".') from None
    except OSError as error:
        raise _refusal(f"{name} cannot be read: {error.strerror or error}.") from None


def _from_the_start(file: Any, name: str) -> str | bytes:
    """So that a cell sends the same when it is run again."""
    if file.closed:
        raise _refusal(f"{name} is closed. Pass its Path, or open it again.")
    if not file.readable():
        raise _refusal(f"{name} is open only for writing. Close it, and pass its Path.")
    position = None
    if file.seekable():
        with suppress(OSError):  # A text file that a loop has read from cannot tell.
            position = file.tell()
        file.seek(0)
    try:
        data: str | bytes = file.read(MAX_BYTES + 1)
        return data
    finally:
        if position is not None:
            file.seek(position)


def _pdf_part(data: bytes, name: str) -> Json:
    encoded = base64.b64encode(data).decode()
    return {"type": "file", "data": encoded, "mediaType": "application/pdf", "name": name}


def _text(data: str | bytes, name: str) -> str:
    with suppress(UnicodeError):
        text: str = (
            data if isinstance(data, str) else webencodings.decode(data, "utf-8", "strict")[0]
        )
        if "\0" not in text:
            return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    raise _refusal(
        f"{name} is not UTF-8 text, an image or a PDF. Load it in Python and pass what it holds. "
        'For text in another encoding, pass open(path, encoding="...").'
    )


def _refusal(message: str) -> InvokeError:
    return InvokeError("ERR_INVALID_INPUT", message)
