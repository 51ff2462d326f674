"""A magic's line: a name, then options, then a prompt that no quoting rule touches."""

import ast
import json
import keyword
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from telo_jupyter.errors import TeloError, did_you_mean
from telo_jupyter.plugin import Kind

#: What follows an option: nothing, a text (one word, or quoted), Python code, or NAME= and a text.
OptionType = Literal["flag", "text", "code", "pair"]
REPEATABLE = ("-o", "-i")

EACH_ITS_OWN = "Give each option its own -o, as in -o temperature=0 -o maxTokens=50"

_OPTION = re.compile(r"(--[A-Za-z][\w-]*|-[oi]|[—–][a-z][a-z-]+)(=|\s+|$)")
_QUOTED = re.compile(
    r""""((?:\$\{\{.*?\}\}|\\.|[^"\\])*+)"|'((?:\$\{\{.*?\}\}|\\.|[^'\\])*+)'|[“„]([^“”]*)[”“]|‘(.*?)’(?!\w)""",
    re.DOTALL,
)
_WORD = re.compile(r"(?:\$\{\{.*?\}\}|\S)+")
_CODE_TOKEN = re.compile(r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|.""", re.DOTALL)


@dataclass(frozen=True)
class Syntax:
    """What a magic's line may hold, for reading it and for Tab."""

    magic: str
    options: Mapping[str, OptionType] = field(default_factory=dict)
    #: The first positional argument is a resource's name, and any other is code.
    positional: int = 1
    #: Whether Tab offers resources of this kind for that name.
    accepts: Callable[[Kind], bool] = lambda _: True
    #: For a magic that takes a command in place of a name.
    commands: tuple[str, ...] = ()


@dataclass
class Line:
    positional: list[str] = field(default_factory=list)
    options: dict[str, list[str]] = field(default_factory=dict)
    prompt: str = ""
    #: `--` stood before the prompt.
    ended: bool = False

    def get(self, option: str) -> str | None:
        return self.options[option][0] if option in self.options else None


def usage_error(message: str) -> TeloError:
    return TeloError("ERR_USAGE", message)


def read_line(line: str, syntax: Syntax) -> Line:
    known, positional = syntax.options, syntax.positional
    found, rest = Line(), line.strip()
    while rest:
        if re.match(r"--(\s|$)", rest) and len(found.positional) == positional:
            found.ended, rest = True, rest[2:].lstrip()
            break
        match = _OPTION.match(rest)
        if match and match[1][0] != "-" and f"--{match[1][1:]}" in known:
            raise usage_error(f"Write --{match[1][1:]} with two hyphens, not with a dash.")
        if (typo := re.match(r"-[a-z-]+(?=[\s=]|$)", rest)) and f"-{typo[0]}" in known:
            raise usage_error(f"Write -{typo[0]} with two hyphens.")
        if re.match(r"-o\w+=", rest):
            raise usage_error("Put a space after -o, as in -o temperature=0.2")
        if re.match(r"-i\w+=", rest):
            raise usage_error("Put a space after -i, as in -i language=French")
        if match and match[1][0] == "-":
            option, rest = match[1], rest[match.end() :]
            if option not in known:
                hint = did_you_mean(option, known) or f" Its options are {', '.join(known)}."
                raise usage_error(
                    f"%{syntax.magic} has no option {option}.{hint}\n"
                    "If this is the start of the prompt, put -- before it."
                )
            if option in found.options and option not in REPEATABLE:
                raise usage_error(f"{option} is given twice.")
            if known[option] == "flag" and match[2] == "=":
                raise usage_error(f"{option} takes no value.")
            value, rest = _value(option, known[option], rest)
            found.options.setdefault(option, []).append(value)
        elif len(found.positional) < positional:
            value, rest = _code(rest, rest) if found.positional else _split_at(_WORD, rest)
            found.positional.append(value)
        else:
            break
        rest = rest.lstrip()
    found.prompt = rest
    return found


def variable_name(name: str | None) -> str | None:
    if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
        raise usage_error(f"--into takes the name of a variable, and '{name}' is none.")
    return name


def option_value(key: str, text: str, option: str = "-o") -> Any:
    """JSON or a Python literal where it is one, and else the text."""
    if re.fullmatch(r"[-+]?[\d.]+(,\d+)+(\.\d+)?", text):
        raise usage_error(
            f"{option} {key}={text}: write a decimal point and no thousands separator."
        )
    if re.match(r"[-+\w.]+,(\w+=|$)", text):
        raise usage_error(f"{option} {key}={text}: {EACH_ITS_OWN}")
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        pass
    try:
        return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if text.startswith(("[", "{")):
            raise usage_error(
                f"{option} {key}: the value is neither JSON nor a Python literal."
            ) from None
        return text


def _value(option: str, option_type: OptionType, rest: str) -> tuple[str, str]:
    if option_type == "flag":
        return "", rest
    if not rest or re.match(r"--(\s|$|[A-Za-z])", rest):
        raise usage_error(f"{option} needs a value after it.")
    if option_type == "code":
        return _code(option, rest)
    if option_type == "pair":
        if not (name := re.match(r"[^\s=]+=(?=\S)", rest)):
            raise usage_error(
                f"{option} takes NAME=VALUE with no space around the =, as in {option} "
                'language="Old Norse". If this is the start of the prompt, put -- before it.'
            )
        value, rest = _value(f"{option} {name[0]}", "text", rest[name.end() :])
        return name[0] + value, rest
    if rest[0] not in "\"'“„‘":
        return _split_at(_WORD, rest)
    match = _QUOTED.match(rest)
    if match is None or rest[match.end() : match.end() + 1].strip():
        raise usage_error(
            f"The quote after {option} is not closed before a space. Inside the text, use the "
            "other kind of quote."
        )
    return match[match.lastindex or 0].replace(f"\\{rest[0]}", rest[0]), rest[match.end() :]


def _split_at(pattern: re.Pattern[str], rest: str) -> tuple[str, str]:
    match = pattern.match(rest)
    end = match.end() if match else 0
    return rest[:end], rest[end:]


def _code(what: str, rest: str) -> tuple[str, str]:
    """Up to the first space outside brackets and quotes."""
    depth = 0
    for token in _CODE_TOKEN.finditer(rest):
        if token[0].isspace() and depth == 0:
            return rest[: token.start()], rest[token.start() :]
        if token[0] in ("'", '"'):
            raise usage_error(f"A quote in {what} is never closed.")
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
    if depth:
        raise usage_error(f"A bracket in {what} is never closed.")
    return rest, ""
