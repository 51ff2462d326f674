"""Recognising a credential that someone typed into a manifest."""

from __future__ import annotations

import re

_NAME = r"(?:(?:api|access|secret|subscription)[-_]?key|authorization|token|secret|password)"
_FIELD = re.compile(rf"{_NAME}$", re.IGNORECASE)
# A key is recognised by its field, by its place in an address, or by its looks, since the
# mistake being reported may be the field's very name.
_IN_TEXT = re.compile(
    rf"""{_NAME}["']?[ \t]*[:=][ \t]*(?:!(?:literal|!str)[ \t]+)?
      (?:"(?P<a>(?:\\.|[^"\n])+) | '(?P<b>(?:''|[^'\n])+)
      | (?P<c>[^\s"'!{{|>](?:[^,}}\n]|,(?=\S))*))
    | ://[^/\s:@]*:(?P<d>[^/\s]+)(?=@)
    | [?&]key=(?P<e>[^&\s"']+)
    | (?<![\w-])(?P<f>(?:sk-|gsk_|hf_|xai-|AIza)[\w-]{{6,}}|(?=[a-z]*\d)[a-z\d]{{24,}})""",
    re.IGNORECASE | re.VERBOSE,
)
# What the guides of keyless servers tell people to write. These are words that answers may use.
_PLACEHOLDER = re.compile(
    r"(sk-)?(ollama|lm-?studio|vllm|llama\.?cpp|local(ai)?|empty|none|dummy|unused|anything"
    r"|placeholder|not?[-_]?(key[-_]?)?(needed|required|used|key))",
    re.IGNORECASE,
)


def is_placeholder(key: str) -> bool:
    return _PLACEHOLDER.fullmatch(key) is not None


def names_a_credential(field: str) -> bool:
    return _FIELD.search(field) is not None


def mask_credentials(text: str) -> str:
    """Manifest text, parsed or not, with what may be a key starred out. Columns stay in place."""

    def mask(match: re.Match[str]) -> str:
        group = match.lastgroup or 0
        if "${{" in match[0]:
            return match[0]
        return match[0][: match.start(group) - match.start()] + "*" * len(match[group])

    return _IN_TEXT.sub(mask, text)
