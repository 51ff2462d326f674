"""What an image model gives. Each is Telo's mapping, which can also be saved and shown."""

import io
import os
from os import PathLike
from pathlib import Path
from typing import Any

from telo_jupyter.errors import InvokeError, missing_extra
from telo_jupyter.plugin.calls.cost import Charges

#: By media type, with the usual one first.
SUFFIXES = {
    "image/png": (".png",),
    "image/jpeg": (".jpg", ".jpeg"),
    "image/webp": (".webp",),
    "image/gif": (".gif",),
}
_KNOWN_SUFFIXES = [suffix for suffixes in SUFFIXES.values() for suffix in suffixes]


class Picture(dict[str, Any]):
    """`{data, mediaType, width?, height?, details?}`, where `data` is the bytes of a file."""

    @property
    def data(self) -> bytes:
        return bytes(self["data"])

    def save(self, path: str | PathLike[str]) -> Path:
        """In the format that the suffix names. A name that has none gets the picture's own."""
        is_a_folder = str(path).endswith(("/", os.sep))
        path = Path(path).expanduser()
        if is_a_folder or path.is_dir():
            message = f"{path} is a folder. Name a file, such as {path / 'picture.png'}."
            raise InvokeError("ERR_FILE", message)
        own = SUFFIXES.get(self["mediaType"], (path.suffix,))
        if path.suffix.lower() not in (*_KNOWN_SUFFIXES, *own):
            path = path.with_name(path.name + own[0])
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix.lower() in own:
                path.write_bytes(self.data)
            else:
                self._convert(path)
        except OSError as error:
            message = f"Cannot write {path}: {error.strerror or error}."
            raise InvokeError("ERR_FILE", message) from None
        return path

    def _convert(self, path: Path) -> None:
        try:
            from PIL import Image
        except ImportError:
            raise missing_extra(f"Converting {self['mediaType']} to {path.suffix}", "lab") from None
        with Image.open(io.BytesIO(self.data)) as image:
            is_jpeg = path.suffix.lower() in SUFFIXES["image/jpeg"]
            image.convert("RGB" if is_jpeg else "RGBA").save(path)

    def __repr__(self) -> str:
        size = f", {self['width']} × {self['height']}" if {"width", "height"} <= self.keys() else ""
        return f"<Picture {self['mediaType']}{size}, {len(self.data):,} bytes>"


class Pictures(dict[str, Any]):
    """`{images, finishReason, usage?, text?}`. After a refusal, `text` gives the reason."""

    #: For the footer. They are no members, since Telo's form has none such.
    model = ""
    charges: Charges | None = None

    @property
    def images(self) -> list[Picture]:
        return list(self["images"])

    @property
    def finish_reason(self) -> str:
        return str(self["finishReason"])

    @property
    def text(self) -> str:
        return str(self.get("text", ""))

    def require_images(self) -> list[Picture]:
        if not self.images:
            is_refusal = self.finish_reason == "content-filter"
            code = "ERR_CONTENT_FILTER" if is_refusal else "ERR_NO_ANSWER"
            raise InvokeError(code, f"The model gave no picture. {self.text}".strip())
        return self.images

    def save(self, path: str | PathLike[str]) -> list[Path]:
        """The first goes to `path`, and any others beside it, as `name-2.png` and so on."""
        first, *others = self.require_images()
        written = first.save(path)
        paths = [written]
        for number, picture in enumerate(others, 2):
            paths.append(picture.save(written.with_stem(f"{written.stem}-{number}")))
        return paths
