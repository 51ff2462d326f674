"""Sections as passages that the embedding model reads whole."""

import math
import re
import unicodedata
from dataclasses import replace

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.docs.reading.documents import Section
from telo_jupyter.modules.embedding.model import EmbeddingModel
from telo_jupyter.plugin import well_formed

#: In characters. A paragraph that is shorter joins the next, and one that is longer is cut.
SHORTEST, LONGEST = 300, 1_500

#: Room for the tokens and the prompt that a model adds to a text.
_ADDED_TOKENS = 16
#: The splitter's time grows with the square of a text's length, so it gets 20,000 characters.
_STRETCH = re.compile(r".{1,20000}(?:\n|\Z)|.{1,20000}\s|.{20000}", re.S)
#: A terminal's colours, and characters that are not seen. PDFium puts the last two in place of a
#: hyphen at which a word was broken.
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\0\xad\ufeff\x02\ufffe]")


def searched_text(passage: Section) -> str:
    """What is embedded and matched. The headings say what a passage is about."""
    headings = " > ".join(passage.headings)
    return f"{headings}\n\n{passage.text}" if headings else passage.text


def split(sections: list[Section]) -> list[Section]:
    """At paragraphs, and where those are too long at sentences, then at words."""
    return [
        replace(section, text=text)
        for section in map(_tidied, sections)
        for paragraph in _paragraphs(section.text)
        for stretch in _STRETCH.findall(paragraph)
        for text in _even_parts(stretch, len(stretch) / LONGEST)
        if text.strip()
    ]


async def fitted(
    passage: Section, model: EmbeddingModel, limit: int | None, intent: str = "passage"
) -> list[Section]:
    """The passage, or even parts of it, with at most `limit` tokens each."""
    text = searched_text(passage)
    # No token is shorter than a byte.
    tokens = len(text.encode()) + _ADDED_TOKENS
    if limit is None or tokens <= limit:
        return [passage]
    [tokens] = await model.count_tokens([text], intent) or [tokens]
    if tokens <= limit:
        return [passage]
    # Headings may take half of the room. The farthest gives way first.
    if passage.headings and len(text) > 2 * len(passage.text):
        return await fitted(replace(passage, headings=passage.headings[1:]), model, limit, intent)
    if len(passage.text) == 1:
        message = f"{model.label} reads {limit} tokens, too few for a passage. Raise contextSize."
        raise InvokeError("ERR_CONTEXT_LENGTH", message)
    parts = _even_parts(passage.text, tokens / limit)
    return [
        each
        for part in parts
        for each in await fitted(replace(passage, text=part), model, limit, intent)
    ]


def _tidied(section: Section) -> Section:
    """Its nearest heading goes into its metadata, where it stays even if it cannot be embedded."""
    headings = tuple(map(_cleaned, section.headings))
    metadata = section.metadata | ({"heading": headings[-1]} if headings else {})
    return Section(_cleaned(section.text), headings, section.page, metadata)


def _cleaned(text: str) -> str:
    text = unicodedata.normalize("NFC", well_formed(text))
    text = _INVISIBLE.sub("", re.sub(r"\r\n?", "\n", text)).replace("\xa0", " ")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.split("\n")))


def _paragraphs(text: str) -> list[str]:
    """A short one joins its neighbour, and so does one that announces the next with a colon."""
    paragraphs: list[str] = []
    for each in text.strip().split("\n\n"):
        if paragraphs and _is_unfinished(paragraphs[-1]):
            paragraphs[-1] += f"\n\n{each}"
        elif each:
            paragraphs.append(each)
    if len(paragraphs) > 1 and len(paragraphs[-1]) < SHORTEST:
        paragraphs[-2:] = ["\n\n".join(paragraphs[-2:])]
    return paragraphs


def _is_unfinished(paragraph: str) -> bool:
    is_in_code = paragraph.count("```") % 2 == 1
    leads_on = len(paragraph) < SHORTEST or paragraph.endswith(":") or is_in_code
    return leads_on and len(paragraph) < LONGEST


def _even_parts(text: str, excess: float) -> list[str]:
    """`excess` is how many times too long the text is."""
    from semantic_text_splitter import TextSplitter

    if excess <= 1:
        return [text]
    longest, even = max(1, int(len(text) / excess)), int(len(text) / math.ceil(excess))
    # In prose, a line that was only wrapped is no place to cut. In code or a list it is the best.
    is_prose = text.count(". ") > excess
    unwrapped = re.sub(r"(?<=[\w,;])\n(?=\w)", " ", text) if is_prose else text
    parts = TextSplitter((even, longest)).chunk_indices(unwrapped)
    return [text[start : start + len(part)] for start, part in parts]
