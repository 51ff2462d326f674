"""Is this a secret? One test of names, one of looks, and the places where people put secrets.

A recording's keys leave out what is recognised here. Taking ordinary text for a secret, or ceasing
to recognise something, would change them.
"""

import re
from collections.abc import Iterator

_SECRET_NAME = re.compile(
    r"(?:(?:api|access|secret|subscription)[-_]?key|authorization|token|secret|password)$", re.I
)
# Whole words only: masking the value of GIT_AUTHOR_NAME would garble ordinary answers.
_SECRET_SETTING = re.compile(
    r"""(?:^|[-_]|(?<=[a-z])(?=[A-Z]))
    (?i: (?:auth|(?:app|auth|private)?key|token|pass|passwd|passphrase|pwd|pat|cookie|credential
            |sig|signature)(?:[-_]?\d+)?$
       | (?:secret|password|api[-_]?key)[-_](?!.{0,40}(?:file|path|dir|url|name|id|header)$) )""",
    re.VERBOSE,
)
_TOKEN = re.compile(
    r"""(?<![\w-])(?:
      (?i:sk-|gsk_|hf_|xai-|AIza|gh[pousr]_|github_pat_)(?=[\w-]*\d)[\w-]{16,}
    | (?:glpat-|xox[abeprs]-|xapp-|[sr]k_live_|[sr]k_test_|nvapi-|tvly-|pypi-AgE)[\w-]{16,}
    | (?:gh[pousr]_|hf_|npm_|r8_|pplx-|whsec_|ntn_|lin_api_|shpat_|dop_v1_)[A-Za-z\d]{24,}
    | (?:AKIA|ASIA)[A-Z\d]{16}\b
    | (?:ya29|SG\.[\w-]{16,})\.[\w.-]{20,}
    | eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+
    | -----BEGIN[A-Z ]{1,20}PRIVATE\ KEY-----[\w\s+/=\\]+-----END[A-Z ]+-----
    )""",
    re.VERBOSE,
)
# What the guides of keyless servers tell people to write. These are words that answers may use.
_PLACEHOLDER = re.compile(
    r"(sk-)?(ollama|lm-?studio|vllm|llama\.?cpp|local(ai)?|empty|none|dummy|unused|anything"
    r"|placeholder|not?[-_]?(key[-_]?)?(needed|required|used|key))",
    re.IGNORECASE,
)
PASSWORD_IN_ADDRESS = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
BEARER = re.compile(r"\b(?:Bearer|Basic) +([\w.~+/=-]{8,})")
_QUERY = re.compile(r"[?&]([\w.-]+)=([^&#\s]+)")
_NAME_AND_VALUE = re.compile(r"([\w-]+[=:]|-[\w-]+ ) *(.+)")


def is_secret_name(name: str, *, of_setting: bool = False) -> bool:
    """A setting is a variable, a header, a flag or a query parameter.

    Words such as `key` and `pass` name a secret there, and ordinary data anywhere else.
    """
    return bool(_SECRET_NAME.search(name) or (of_setting and _SECRET_SETTING.search(name)))


def is_key_variable(name: str) -> bool:
    """Whether it is named as vendors name the variable that their SDK reads its key from."""
    return name.endswith(("_API_KEY", "_AUTH_TOKEN")) or name == "HF_TOKEN"


def tokens_in(text: str) -> list[str]:
    """What has the looks of some vendor's token, and is a secret under any name."""
    return _TOKEN.findall(text)


def is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.fullmatch(value) is not None


def is_distinctive(secret: str) -> bool:
    """Whether it can be nothing but the secret. A password may also be an ordinary word."""
    return len(secret) >= 16 or (len(secret) >= 8 and not secret.replace("-", "").isalpha())


def secrets_in_address(text: str) -> Iterator[str]:
    if "://" in text:
        yield from PASSWORD_IN_ADDRESS.findall(text)
        for name, value in _QUERY.findall(text):
            if is_secret_name(name, of_setting=True):
                yield value


def secrets_in_setting(name: str, value: str) -> Iterator[str]:
    """In a header or an environment variable."""
    if is_secret_name(name, of_setting=True) and value.strip() and value.lower() != "false":
        yield value.split()[-1] if name.lower().endswith("authorization") else value
    yield from BEARER.findall(value)
    yield from secrets_in_address(value)
    yield from tokens_in(value)


def secrets_in_arguments(arguments: list[str]) -> Iterator[str]:
    """As in `--token X`, `--token=X` and `--header "X-Api-Key: X"`."""
    for before, argument in zip(["", *arguments], arguments, strict=False):
        is_value = before.startswith("-") and not argument.startswith("-")
        yield from secrets_in_setting(before if is_value else "", argument)
        if pair := _NAME_AND_VALUE.fullmatch(argument):
            yield from secrets_in_setting(pair[1][:-1], pair[2])
