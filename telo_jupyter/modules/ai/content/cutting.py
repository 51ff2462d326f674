"""A tool's result within its limit, with no secret in it, and a note on what was left out."""

from collections.abc import Sequence

from telo_jupyter.modules.ai.content.values import Content, converted_length, joined, text_part
from telo_jupyter.plugin import Json, well_formed
from telo_jupyter.plugin.secrets import mask, mask_start, mask_values

MAX_RESULT_IMAGES = 16


def masked_and_cut(
    content: Content, limit: int, secrets: Sequence[str], is_whole: bool = True
) -> Content:
    """Masking comes first, since half of a secret is no longer recognised."""
    parts: list[Json] = []
    unread = 0
    for part in [text_part(content)] if isinstance(content, str) else content:
        if part["type"] != "text":
            parts.append(mask_values(part, secrets))
            continue
        start = part["text"][: converted_length(limit)]
        unread += len(part["text"]) - len(start)
        masking = mask if is_whole and start == part["text"] else mask_start
        parts.append({**part, "text": masking(well_formed(start), secrets)})
    characters = sum(len(part.get("text", "")) for part in parts)
    pictures = sum(part["type"] != "text" for part in parts)
    notes: list[Content] = []
    first = f"the first {min(limit, characters):,}"
    if not is_whole:
        notes.append(f"\n[Cut: these are {first} characters of a much longer result.]")
    elif characters > limit or unread:
        notes.append(f"\n[Cut: these are {first} of {characters + unread:,} characters.]")
    if pictures > MAX_RESULT_IMAGES:
        notes.append(f"\n[Cut: these are the first {MAX_RESULT_IMAGES} of {pictures} images.]")
    if not notes:
        return parts[0]["text"] if isinstance(content, str) else parts
    return joined([*_first(parts, limit), *notes])


def _first(parts: list[Json], limit: int) -> list[Content]:
    kept: list[Content] = []
    room, room_for_images = limit, MAX_RESULT_IMAGES
    for part in parts:
        if part["type"] == "text":
            kept.append(part["text"][: max(room, 0)])
            room -= len(part["text"])
        elif (room_for_images := room_for_images - 1) >= 0:
            kept.append([part])
    return kept
