"""A variable's name where its value belongs, as in `apiKey: $OPENAI_API_KEY`. It is no secret."""

import re

_VARIABLE_NAME = re.compile(
    r"""(?<![^\s"'=,\[{])(?:
      (?:\$\{\ *)? (?P<entry>(?:secrets|variables)\.[A-Za-z_]\w*) (?:\ *\})?
    | \$\{ (?:env[:.])? (?P<braced>[A-Za-z_]\w*) \}
    | (?:os\.)? (?:environ\[|environ\.get\(|getenv\() ["']? (?P<python>[A-Za-z_]\w*) ["']? [\])]
    | (?:\$env:|(?:process\.)?env\.|os\.environ/|\$(?=[A-Z\d]+_|(?:API)?KEY\b|TOKEN\b))
      (?P<prefixed>[A-Z][A-Z\d_]*)
    | % (?P<windows>[A-Z][A-Z\d_]*) %
    | (?!(?:DUMMY|FAKE|NO|TEST)_)  # What people give a server that checks no key.
      (?P<bare>(?:[A-Z]+\d?_){1,8}(?:KEY|TOKEN|PAT|SECRET|PASSWORD))
    )(?![^\s"',\]}])""",
    re.VERBOSE,
)


def variable_name_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _VARIABLE_NAME.finditer(text)]


def is_bare_name(key: str) -> bool:
    match = _VARIABLE_NAME.fullmatch(key)
    return match is not None and match.lastgroup == "bare"


def correction(key: str, text: str) -> str | None:
    """What to write in place of `text`, if the `key` in it only names a variable or a secret."""
    match = _VARIABLE_NAME.fullmatch(key)
    if match is None:
        return None
    name = match[match.lastgroup or 0]
    if match.lastgroup == "entry":
        return f"Write {_with_marker(text, key, name)}."
    first, *others = name.lower().split("_")
    secret = first + "".join(word.capitalize() for word in others)
    return (
        f"Write {_with_marker(text, key, f'secrets.{secret}')}, and in the Telo.Application: "
        f"secrets: {{{secret}: {{env: {name}, type: string}}}}"
    )


def _with_marker(text: str, key: str, expression: str) -> str:
    return '"' + text.replace(key, "${{ " + expression + " }}") + '"'
