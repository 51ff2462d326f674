"""How keywords are matched, and how their scores and the vectors' become one."""

import re
import unicodedata

#: Of each kind of search, so many of the best are compared.
CANDIDATES = 50

#: Just over half, so that the one passage with a rare name or code comes before a mere likeness.
_KEYWORD_WEIGHT = 0.55
_MOST_KEYWORDS = 64
#: Scripts that put no space between words. Each character counts as one.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
#: Documents seldom ask, so a question's words would count as rare and telling.
_COMMON_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an the and or of to in on at by for from with as is are was were be been it its this
        that s i my we our you your do does did has have had can how what when where which who
        whom whose why""",
    )
)


def as_words(text: str) -> str:
    return _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))


def keyword_query(query: str) -> str:
    """In FTS5's syntax. Each word is quoted, so nothing that a person types is an operator."""
    words = dict.fromkeys(re.findall(r"[^\s!-/:-@\[-`{-~’\0]+", as_words(query).lower()))
    telling = [word for word in words if word not in _COMMON_WORDS] or list(words)
    return " OR ".join(f'"{word}"' for word in telling[:_MOST_KEYWORDS])


def fused(by_keywords: dict[int, float], by_vectors: dict[int, float]) -> dict[int, float]:
    """Both scores, each scaled from 0 to 1, in one. `by_vectors` has every candidate."""
    best_match = max(by_keywords.values(), default=1)
    farthest, nearest = min(by_vectors.values()), max(by_vectors.values())
    scores = {}
    for text, cosine in by_vectors.items():
        match = by_keywords.get(text, 0) / best_match
        nearness = (cosine - farthest) / (nearest - farthest) if nearest > farthest else 1
        scores[text] = _KEYWORD_WEIGHT * match + (1 - _KEYWORD_WEIGHT) * nearness
    return scores
