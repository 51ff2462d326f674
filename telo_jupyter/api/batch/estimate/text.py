"""The tokens of a text, with no tokenizer, since a model's own would have to be downloaded.

The weights are fitted to Granite 4.0's vocabulary of 100,000 tokens. Outside English, larger
vocabularies need far fewer tokens and smaller ones more, so the range is wider there.
"""

import re
from functools import lru_cache

from telo_jupyter.api.batch.estimate.range import Range

_LATIN_WORD = re.compile("[A-ZÀ-Þ]*[a-zß-ɏḀ-ỿ]+|[A-ZÀ-Þ]+")
_ACCENTED = re.compile("[À-ɏḀ-ỿ]")
#: Each is about one token: a few digits, a few signs, a line's end or an indent.
_OTHER_ASCII = re.compile(r" (?=\d)|\d{1,3}|[!-/:-@\[-`{-~]{1,3}\n*|\n+| {2,}")
#: Tokens for a character, by script.
_SCRIPTS = {
    re.compile("[\u0400-\u052f]"): 0.5,  # Cyrillic
    re.compile("[\u0600-\u06ff]"): 0.85,  # Arabic
    re.compile("[\u0370-\u03ff\u0530-\u05ff\u0e00-\u0e7f]"): 1.05,  # Greek, Hebrew, Thai
    re.compile("[\u0900-\u097f]"): 1.2,  # Devanagari
    re.compile("[\u0980-\u0dff\u0e80-\u1dff]"): 1.5,  # Other scripts of Asia and Africa
    re.compile("[\u2000-\uffff]"): 1.05,  # Chinese, Japanese, Korean and signs
    re.compile("[\U00010000-\U0010ffff]"): 2.5,  # Emoji
}
#: Common in English prose and code, and rare in other languages.
_ENGLISH = re.compile(
    r"\b(?:the|and|of|to|is|it|that|this|with|for|not|you|are|from|or|my|be|have|what|which|if"
    r"|they|but|by|at|as|were|has|return|import|self|type)\b",
    re.IGNORECASE,
)
_SHARE_IN_ENGLISH = 0.15
#: A word is one token up to this length, and each further letter adds to it.
_SHORT_WORD = 4
_LETTER_IN_ENGLISH, _LETTER_ELSEWHERE, _ACCENT = 0.07, 0.33, 0.9
_SAMPLES, _SAMPLE_LENGTH = 8, 400


def tokens_in(text: str) -> Range:
    """A long text is judged by samples from all over it."""
    if len(text) <= _SAMPLES * _SAMPLE_LENGTH:
        return _counted(text)
    starts = (len(text) * number // _SAMPLES for number in range(_SAMPLES))
    sample = "".join(text[start : start + _SAMPLE_LENGTH] for start in starts)
    return _counted(sample) * (len(text) / len(sample))


# Every row has the same system text and examples.
@lru_cache(maxsize=256)
def _counted(text: str) -> Range:
    words = _LATIN_WORD.findall(text)
    # A few words say little of their language, so they count as something in between.
    english = min(1, (len(_ENGLISH.findall(text)) + 0.4) / (_SHARE_IN_ENGLISH * (len(words) + 1)))
    letters = sum(len(word) - _SHORT_WORD for word in words if len(word) > _SHORT_WORD)
    plain = len(words) + len(_OTHER_ASCII.findall(text)) + letters * english * _LETTER_IN_ENGLISH
    foreign = letters * (1 - english) * _LETTER_ELSEWHERE
    if not text.isascii():
        foreign += len(_ACCENTED.findall(text)) * _ACCENT
        foreign += sum(len(script.findall(text)) * weight for script, weight in _SCRIPTS.items())
    return Range(0.8, 1, 1.25) * plain + Range(0.4, 1, 2) * foreign
