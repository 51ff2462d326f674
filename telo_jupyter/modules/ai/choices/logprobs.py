"""How likely a written choice was beside the others, by the log-probabilities of its tokens.

Texts are compared as UTF-8 bytes, since a token may hold a part of a character.
"""

import json
import math
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from telo_jupyter.plugin import Json, well_formed

#: How OpenAI spells a byte of a token that is no whole character.
_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\\n]|\\.)*+"|[{}\[\]]')
_QUOTES = (b'"', b"'")
_BEFORE_A_VALUE = b" \t\r\n:*`"
_AFTER_A_VALUE = b" \t\r\n,}.!*`"


class WrittenAnswer:
    """The tokens may start with reasoning, a fence or an object that wraps the answer."""

    def __init__(self, tokens: list[Json]) -> None:
        self._tokens = tokens
        pieces = [_bytes_of(token) for token in tokens]
        self._text = b"".join(pieces)
        self._starts = list(accumulate(map(len, pieces), initial=0))

    def confidence(self, field: str | None, choices: list[Any], chosen: int) -> float | None:
        """Of `choices[chosen]`. `None` if the tokens do not spell it."""
        for escapes in (False, True):
            if (start := self._place_of(field, _spelt(choices[chosen], escapes))) is not None:
                break
        else:
            return None
        spellings = _Spellings(choices, escapes)
        confidence, still_open = 1.0, set(range(len(choices)))
        for number, token in enumerate(self._tokens):
            offset, end = self._starts[number : number + 2]
            if end <= start:
                continue
            left = spellings.starting_with(self._text[start:end]) | {chosen}
            if left != still_open:
                if _is_joined(token):
                    return None
                rivals = dict(self._rivals(token, offset, start, spellings))
                confidence *= _share(token, rivals, chosen, left, still_open)
            if len(still_open := left) == 1:
                break
        return confidence

    def _place_of(self, field: str | None, spelling: bytes) -> int | None:
        """Where the field's name ends, or else where the answer starts."""
        value = rb"""["']?(?<!\w)(?i:%b)(?!\w)""" % re.escape(spelling)
        if field is None:
            places = [found.start() for found in re.finditer(value, self._text)]
        else:
            name = b"|".join(re.escape(_spelt(field, escapes)) for escapes in (False, True))
            member = rb"""(?<!\w)(?:%b)["']?(?=\s*:\s*%b)""" % (name, value)
            places = [found.end() for found in re.finditer(member, self._text)]
            # An object inside the answer may have a member of the same name.
            places = [place for place in places if self._depth_at(place) == 1] or places
        # Reasoning may hold a draft, but the answer comes last.
        return places[-1] if places else None

    def _depth_at(self, place: int) -> int:
        rest = _STRING_OR_BRACKET.findall(self._text, place)
        return sum((each in b"}]") - (each in b"{[") for each in rest)

    def _rivals(
        self, token: Json, offset: int, start: int, spellings: "_Spellings"
    ) -> Iterator[tuple[int, set[int]]]:
        """For each token that was likely in place of this one, the choices that it leads to."""
        # A token may start before the value, as `":"` does.
        lead, begun = self._text[offset:start].strip(), self._text[start:offset]
        for number, other in enumerate(token["top"]):
            text = _bytes_of(other).lstrip() if lead else _bytes_of(other)
            if text.startswith(lead):
                yield number, spellings.starting_with(begun + text.removeprefix(lead))


def _is_joined(token: Json) -> bool:
    """llama.cpp joins the tokens of one character, and reports the chances of only the last."""
    others = [each for each in token["top"] if each["token"] != token["token"]]
    return len(others) == len(token["top"]) and any(
        each["logprob"] == token["logprob"] for each in others
    )


def _share(
    token: Json, leads_to: dict[int, set[int]], chosen: int, left: set[int], still_open: set[int]
) -> float:
    """Of the chance to go on towards any choice, the part that goes towards those `left`."""
    listed = [math.exp(other["logprob"]) for other in token["top"]]
    is_own = [other["token"] == token["token"] for other in token["top"]]
    own = math.exp(token["logprob"])
    support, against, unseen = own, 0.0, still_open - left
    for number, choices in leads_to.items():
        if chosen not in choices:
            against += listed[number] if choices else 0.0
            unseen -= choices
        elif choices <= left and not is_own[number]:
            support += listed[number]
    # A choice that is not listed may be as likely as the last token that is, or as the chosen one.
    unlisted = max(0.0, 1 - sum(listed) - (0.0 if any(is_own) else own))
    against += min(unlisted, len(unseen) * min(*listed, own)) if listed else unlisted
    return support / (support + against) if support else 0.0


class _Spellings:
    """How each choice is written. Case counts only where it tells two of them apart."""

    def __init__(self, choices: list[Any], escapes: bool) -> None:
        self._is_text = [isinstance(choice, str) for choice in choices]
        self._spellings = [_spelt(choice, escapes) for choice in choices]
        self._ignores_case = len({each.lower() for each in self._spellings}) == len(choices)

    def starting_with(self, written: bytes) -> set[int]:
        """The choices that `written` is the start of, or the whole of with more after it."""
        written = self._folded(written.lstrip(_BEFORE_A_VALUE))
        quote = written[:1] if written.startswith(_QUOTES) else b""
        written, endings = written[len(quote) :], quote or _AFTER_A_VALUE

        def fits(spelling: bytes) -> bool:
            if len(written) <= len(spelling):
                return spelling.startswith(written)
            return written.startswith(spelling) and written[len(spelling)] in endings

        return {
            number
            for number, spelling in enumerate(self._spellings)
            if (self._is_text[number] or not quote) and fits(self._folded(spelling))
        }

    def _folded(self, text: bytes) -> bytes:
        return text.lower() if self._ignores_case else text


def _spelt(value: Any, escapes: bool) -> bytes:
    """As JSON, less a text's quotation marks."""
    text = json.dumps(value, ensure_ascii=escapes)
    return well_formed(text[1:-1] if isinstance(value, str) else text).encode()


def _bytes_of(token: Json) -> bytes:
    text = well_formed(token["token"]).encode()
    if not _ESCAPED_BYTE.search(text):
        return text
    return _ESCAPED_BYTE.sub(lambda byte: bytes([int(byte[1], 16)]), text.removeprefix(b"bytes:"))
