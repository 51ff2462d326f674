"""Figures and pictures as image parts. No library is imported for it."""

import base64
import io
import re
from typing import Any

from telo_jupyter.errors import InvokeError, missing_extra
from telo_jupyter.modules.ai.content.pictures import Picture
from telo_jupyter.plugin import Json

#: Hosted models shrink larger pictures themselves, or refuse them.
LONGEST_SIDE = 2048
#: How a file of each format starts. Models take the first four as they are.
_SIGNATURE = re.compile(
    rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)"
    rb"|(?P<other>BM....\0{4}|II\*\0|MM\0\*)",
    re.DOTALL,
)
_LARGEST_FILE = 3_500_000


def as_part(value: Any) -> Json | None:
    """For a model's picture, a matplotlib figure or axes, a PIL image or an IPython image."""
    if isinstance(value, Picture):
        return of_file(value.data, "The picture") or _part(value.data, value["mediaType"])
    packages = _packages_of(value)
    if figure := figure_of(value):
        return _part(_of_figure(figure), "image/png")
    if "PIL" in packages and hasattr(value, "thumbnail"):
        return _of_pil(value)
    if "IPython" in packages and type(value).__name__ in ("Image", "SVG"):
        return _of_ipython(value)
    return None


def media_type_of(data: bytes) -> str | None:
    """If it is a file of a format that models and browsers take."""
    signature = _SIGNATURE.match(data)
    return f"image/{signature.lastgroup}" if signature and signature.lastgroup != "other" else None


def of_file(data: bytes, name: str) -> Json | None:
    """A file's own bytes where a model can use them, so that a recording fits on any machine."""
    if not (signature := _SIGNATURE.match(data)):
        return None
    is_usable = signature.lastgroup != "other" and len(data) <= _LARGEST_FILE
    as_it_is = _part(data, f"image/{signature.lastgroup}") if is_usable else None
    try:
        from PIL import ExifTags, Image
    except ImportError:
        if as_it_is:
            return as_it_is
        raise missing_extra(f"Converting {name}", "lab") from None
    try:
        with Image.open(io.BytesIO(data)) as image:
            is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            if as_it_is and is_upright and max(image.size) <= LONGEST_SIDE:
                return as_it_is
            if image.format == "TIFF" and getattr(image, "is_animated", False):
                raise ValueError("it has several pages")
            return _of_pil(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        fault = "it is damaged" if isinstance(error, OSError) else error
        message = f"{name} cannot be sent as an image: {fault}."
        raise InvokeError("ERR_INVALID_INPUT", message) from None


def _part(data: bytes, media_type: str) -> Json:
    return {"type": "image", "data": base64.b64encode(data).decode(), "mediaType": media_type}


def _packages_of(value: Any) -> set[str]:
    return {cls.__module__.partition(".")[0] for cls in type(value).__mro__}


def figure_of(value: Any) -> Any:
    if not _packages_of(value) & {"matplotlib", "seaborn"}:
        return None
    figure = getattr(value, "figure", None)
    figure = getattr(figure, "figure", figure)  # A subfigure's own figure.
    return figure if hasattr(figure, "savefig") else None


def _of_figure(figure: Any) -> bytes:
    file = io.BytesIO()
    dpi = min(100, LONGEST_SIDE / max(figure.get_size_inches()))
    # Without the version stamp, the same figure gives the same bytes for a recording.
    figure.savefig(file, format="png", dpi=dpi, bbox_inches="tight", metadata={"Software": None})
    return file.getvalue()


def _of_pil(image: Any) -> Json:
    from PIL import ImageOps

    is_photo = image.format in ("JPEG", "MPO")
    upright: Any = ImageOps.exif_transpose(image)
    if upright.mode in ("F", "I") or upright.mode.startswith("I;"):
        # Converting would clip every value above 255 to white.
        upright = upright.convert("F")
        low, high = upright.getextrema()
        upright = upright.point(lambda level: (level - low) * (255 / ((high - low) or 1)))
    upright = upright.convert("RGBA" if upright.has_transparency_data and not is_photo else "RGB")
    upright.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    file = io.BytesIO()
    upright.save(file, **({"format": "JPEG", "quality": 90} if is_photo else {"format": "PNG"}))
    return _part(file.getvalue(), "image/jpeg" if is_photo else "image/png")


def _of_ipython(image: Any) -> Json:
    if type(image).__name__ == "SVG":
        raise InvokeError("ERR_INVALID_INPUT", "Models do not read SVG. Convert it to a PNG first.")
    if not image.data:
        message = "This image is only an address. Load it first: Image(url=..., embed=True)."
        raise InvokeError("ERR_INVALID_INPUT", message)
    data = image.data if isinstance(image.data, bytes) else base64.b64decode(image.data)
    return _part(data, f"image/{image.format}")
