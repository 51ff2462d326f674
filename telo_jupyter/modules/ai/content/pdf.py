"""The text of a PDF, for a model that takes no files."""

import base64
import threading
from functools import lru_cache

from telo_jupyter.errors import InvokeError, missing_extra
from telo_jupyter.plugin import Context, Json

#: PDFium serves one thread at a time.
_lock = threading.Lock()


def has_files(message: Json) -> bool:
    content = message.get("content")
    return isinstance(content, list) and any(part["type"] == "file" for part in content)


async def with_files_as_text(request: Json, context: Context) -> Json:
    messages = request["messages"]
    if not any(map(has_files, messages)):
        return request
    converted = await context.on_worker(lambda: [_as_text(each) for each in messages])
    return {**request, "messages": converted}


def _as_text(message: Json) -> Json:
    if not has_files(message):
        return message
    parts = [
        {"type": "text", "text": _text_of(p["data"], p["name"])} if p["type"] == "file" else p
        for p in message["content"]
    ]
    if all(part["type"] == "text" for part in parts):
        return {**message, "content": "".join(part["text"] for part in parts)}
    return {**message, "content": parts}


# Each turn of a conversation sends the file again.
@lru_cache(maxsize=4)
def _text_of(data: bytes | str, name: str) -> str:
    pages = pages_of(data if isinstance(data, bytes) else base64.b64decode(data), name)
    if not any(pages):
        raise InvokeError(
            "ERR_INVALID_INPUT",
            f"{name} has no text: it may be a scan. "
            "Run OCR on it, or send its pages as images to a model that takes them.",
        )
    return "".join(
        f"\n[{name}, page {number}]\n{text or '(This page has no text that can be read.)'}\n"
        for number, text in enumerate(pages, 1)
    )


def pages_of(data: bytes, name: str) -> list[str]:
    """The text of each page."""
    try:
        import pypdfium2
    except ImportError:
        raise missing_extra(f"Reading {name}", "docs") from None
    try:
        with _lock, pypdfium2.PdfDocument(data) as document:
            texts = [page.get_textpage().get_text_bounded() for page in document]
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD
        fault = "is locked. Save a copy with no password" if is_locked else "is a damaged PDF"
        raise InvokeError("ERR_INVALID_INPUT", f"{name} {fault}.") from None
    return [text.replace("\r\n", "\n").strip() for text in texts]
