"""Hiding secrets in text that has no fields to go by: broken YAML, comments, a tool's defaults."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator

from telo_jupyter.secrets.masking import REDACTED
from telo_jupyter.secrets.recognising import (
    BEARER,
    PASSWORD_IN_ADDRESS,
    is_distinctive,
    is_placeholder,
    is_secret_name,
    tokens_in,
)
from telo_jupyter.secrets.variable_names import variable_name_spans

Span = tuple[int, int]

_NAME = re.compile(r"[?&]?[\w-]{1,200}")
_QUERY_VALUE = re.compile(r"""=([^&\s"']+)""")
# After `--token`, in a line of words or in a list of either style.
_FLAG_VALUE = re.compile(
    r"""(?:=["']? | ["']?[\s,]+(?:-\ +)?["']?(?=[^\s,-][^\s,]{4})) ([^\s"',\]]+)""", re.VERBOSE
)
_FIELD_VALUE = re.compile(
    r"""["']?[^\S\n]*[:=\uff1a][^\S\n]*(?:!(?:literal|!str)\ +)?
    (?: "((?:\\.|[^"\n]|"(?![\s,}\]]|$))+)
      | '((?:''|[^'\n]|'(?![\s,}\]]|$))+)
      | (?:[|>][-+]?\ *)?\n\s*([^\s#]*[^\s:])(?=\ *(?:\n|$))  # alone on the next line
      | (?:"?\$?\{\{?|!ref|!cel)\ *((?=[\w-]*\d)[\w-]{8,}+)(?![.:(])  # where a name belongs
      | (?!!cel|!ref|!include|[|>][-+]?\s)([^\s"'{](?:[^,}\s]|,(?=\S)|\ +(?![ #]))*)
    ) | \ +((?=[^\s\d]{0,40}\d)[^\s:"}]{8,}+)(?=\ *(?:\n|$))  # the colon is missing
    """,
    re.VERBOSE,
)
_VALUE_BY_PREFIX = {"?": _QUERY_VALUE, "&": _QUERY_VALUE, "-": _FLAG_VALUE}
_LOOK_AHEAD = 40
_WORD_WITH_A_DIGIT = re.compile(r"""[ :="']+(?=[^\s"',}]*\d)[^\s"',}]{8}""")
_SECRETS_SECTION = re.compile(r"(?m)^( *)secrets:.*(?:\n+\1 +.*)*")
_USER_IN_ADDRESS = re.compile(r"://((?=[\w-]*\d)[\w-]{12,})@")
# The mistake may be in the very name that would have told, so a faint likeness counts here.
_TOKEN_LIKE = re.compile(
    r"(?<![\w-])((?:sk-|gsk_|hf_|xai-|AIza)[\w-]{6,}|(?=[a-z]*\d)[a-z\d]{24,})", re.IGNORECASE
)


def may_hold_a_secret(text: str) -> bool:
    return any(_spans(text, ()))


def star_out(text: str, known: Collection[str] = ()) -> str:
    """Lines and columns stay in place, so that a caret still points right."""
    characters = list(text)
    names = {index for span in variable_name_spans(text) for index in range(*span)}
    for start, end in _spans(text, known):
        value = text[start:end]
        credential = start + len(value) - len(value.removeprefix("Bearer "))
        is_a_name = names.issuperset(range(credential, end)) and value not in known
        if not (is_placeholder(value) or is_a_name):
            characters[start:end] = re.sub(".", "*", text[start:end])
    return "".join(characters)


def redact_comment(comment: str) -> str:
    """A key that was commented out goes, and `# The token: ask for it` stays."""

    def unless_prose(stars: re.Match[str]) -> str:
        original = comment[stars.start() : stars.end()]
        return REDACTED if re.search(r"\d|(?<!\S)[\w-]{16,}$", original) else original

    return re.sub(r"\*+", unless_prose, star_out(comment))


def _spans(text: str, known: Iterable[str]) -> Iterator[Span]:
    for secret in {*known, *tokens_in(text)}:
        yield from (match.span() for match in re.finditer(re.escape(secret), text))
    for pattern in (PASSWORD_IN_ADDRESS, _USER_IN_ADDRESS, _TOKEN_LIKE):
        yield from (match.span(1) for match in pattern.finditer(text) if "${{" not in match[0])
    # "Basic arithmetic" is no credential.
    yield from (match.span(1) for match in BEARER.finditer(text) if is_distinctive(match[1]))
    yield from _named_values(text, (0, len(text)), _names_a_secret)
    for section in _SECRETS_SECTION.finditer(text):
        yield from _named_values(text, section.span(), _gives_a_secrets_value)


def _named_values(text: str, within: Span, is_secret: Callable[[str, str], bool]) -> Iterator[Span]:
    """`is_secret` is given each name, and the start of what follows it."""
    done, end = within
    while found := _NAME.search(text, done, end):
        name, done = found[0], found.end()
        if not is_secret(name, text[done : done + _LOOK_AHEAD]):
            continue
        pattern = _VALUE_BY_PREFIX.get(name[0], _FIELD_VALUE)
        if match := pattern.match(text, done) or _FIELD_VALUE.match(text, done):
            group, done = match.lastindex or 0, match.end()
            if "${{" not in match[group]:
                # The quote and bracket of `["X-Api-Key: X"]` are not part of the value.
                value = re.sub(r"""["']\]?$""", "", match[group])
                yield match.start(group), match.start(group) + len(value)


def _names_a_secret(name: str, following: str) -> bool:
    """Only its spelling tells a setting such as `GH_PAT` or `X-Key` from data such as `key`."""
    if not is_secret_name(name.lstrip("?&"), of_setting=True):
        return False
    if is_secret_name(name) or name.isupper() or re.search("[-?&]|^Cookie$", name):
        return True
    return not name.lower().endswith("key") and _WORD_WITH_A_DIGIT.match(following) is not None


def _gives_a_secrets_value(name: str, following: str) -> bool:
    """Under `secrets`, that is a default, or a value that stands where its entry belongs."""
    if name in ("env", "description", "pattern") or following.lstrip(": ").startswith("{"):
        return False
    return name == "default" or _WORD_WITH_A_DIGIT.match(following) is not None
