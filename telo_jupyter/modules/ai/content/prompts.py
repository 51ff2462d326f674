"""The values that a person puts in a prompt."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from telo_jupyter.modules.ai.content import files, frames, images
from telo_jupyter.modules.ai.content.json_text import JsonWriter
from telo_jupyter.modules.ai.content.pictures import Pictures
from telo_jupyter.modules.ai.content.values import Content, text_part, with_images
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.secrets import mask, maskable


class PromptReader:
    """Serves one call or one batch, so that a cut is told once and not for each row."""

    def __init__(self, protected: Callable[[], Sequence[str]], warn: Callable[[str], None]) -> None:
        self._protected = protected
        self._warn = warn
        self._told: set[str] = set()

    def content(self, value: Any, place: str) -> Content:
        """`place` says where the value stands, as in `${{ sales }}`."""
        if files.is_file(value):
            content = files.content_of(value)
            if isinstance(content, str):
                return mask(content, maskable(self._protected()))
            return content
        is_collection = isinstance(value, dict | list | tuple | set | frozenset | Iterator)
        is_record = hasattr(value, "__pydantic_serializer__") or hasattr(value, "_asdict")
        if not (
            is_collection or is_record or getattr(value, "ndim", None) or frames.is_frame(value)
        ):
            return [image] if (image := images.as_part(value)) else str(value)
        writer = JsonWriter()
        content = with_images(value, writer)
        if writer.cuts and place not in self._told:
            self._told.add(place)
            self._warn(
                f"The table in {place} was cut, so the answer may be wrong: {writer.cuts[0]}. "
                "Send a summary, or its text, as in df.to_csv()."
            )
        return content

    def prompt(self, prompt: Any) -> Any:
        """From Python: a text, a file, a table or a picture, or a list of these and of parts."""
        if not isinstance(prompt, list):
            return self._item(prompt, "the prompt")
        parts: list[Json] = []
        for number, item in enumerate(prompt):
            content = self._item(item, f"prompt[{number}]")
            if isinstance(content, str):
                parts.append(text_part(content))
            else:
                parts += [item] if content is item else content
        return parts

    def _item(self, item: Any, place: str) -> Any:
        """Anything else stays, for the check of the inputs to accept or refuse."""
        if files.is_file(item) or frames.is_frame(item) or isinstance(item, Pictures):
            return self.content(item, place)
        return [image] if (image := images.as_part(item)) else item
