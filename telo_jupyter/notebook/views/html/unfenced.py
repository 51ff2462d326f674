"""Markdown rules that leave code as it was written, where a model gave it no fence."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline

#: Lines that prose does not have.
_SURELY_CODE = re.compile(
    r"""(async\ )?def\ \w+\(.* | class\ \w+(\(.*\))?: | (try|else|finally): | @[\w.]+\(.*\)
    | import\ [\w.]+(\ as\ \w+|(,\ [\w.]+)*) | from\ [\w.]+\ import\ .+
    | for\ [\w,\ ()]{1,40}\ in\ (\w+|.*[)\]]): | (if|elif|while|with|except)\ (?=.*[=(\[_]).*:
    | \#include\ ?[<"].+ | \#!/.+ | >>>\ .+ | [a-z].*[\w)]\ ?\{ | [a-z][^*`]*\);
    | (const|let|var)\ \w+\ =\ .+ | (pip|conda|npm|apt|apt-get|brew)\ install\ .+
    | ([\w.,\ ]{1,40}\ (=|<-)\ )?[a-z_][\w.]{3,}\((?!.*\)\ =\ )(.*[),])?""",
    re.VERBOSE,
)
#: Lines that are code when they stand beside code.
_MAYBE_CODE = re.compile(
    r"""[a-z_][\w.$\[\]'"]*(,\ \w+)*\ ?([-+*/]?=|<-)\ ?\S.* | [\w.]+\(.*\) | [)\]}].* | @[\w.]+
    | (if|elif|while|except)\b.*: | (return|raise|assert|del|echo|cd|export)\ .*[^.] | [a-z].*;""",
    re.VERBOSE,
)
_PYTHON = re.compile(r"^( *def .*:$|import [\w.]+( as \w+)?$|from \S+ import )", re.MULTILINE)
_COMMENT = re.compile(r"(#|//)( .*)?")
_REMARK = re.compile(r"\s+(#|//) .*")
_LONGEST_LINE = 400
#: Code must show itself within this many lines, which keeps the rule's work linear.
_LOOK_AHEAD = 12

_SPECIAL_NAME = re.compile(r"__[a-z][a-z0-9_]{0,40}__")
# `a*b`, `x**2`, `f(*args, **kwargs)` and `src/*.py`.
_STARS = re.compile(
    r"(?<=[A-Za-z0-9)\]])\*{1,2}(?=[A-Za-z0-9(])|\*{1,2}(?=(kw)?args\b(?!\*))"
    r"|(?<=/)\*{1,2}(?=[/.])|\*{1,2}(?=/\*)|\*(?=\.[a-z])"
)
_INDENTED_LINE = re.compile(r"\n( {2,}|\t+)")


def block_rule(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Lines of code become a block of code, so `# comment` is no heading."""
    if state.blkIndent or state.sCount[first]:
        return False
    start = [kind for _, kind in islice(_code_lines(state, first, end), _LOOK_AHEAD)]
    if len(start) < 2 or not {"sure", "commented"} & set(start):
        return False
    if not silent:
        state.line = max(number for number, _ in _code_lines(state, first, end)) + 1
        token = state.push("code_block", "code", 0)
        token.content = state.getLines(first, state.line, 0, True)
        token.map = [first, state.line]
        if _PYTHON.search(token.content):
            token.info = "python"
    return True


def _code_lines(state: StateBlock, first: int, end: int) -> Iterator[tuple[int, str]]:
    """Each line's number and kind, while they are code. A comment needs code right below it."""
    comments: list[int] = []
    for number in range(first, end):
        line = state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]
        line = line[:_LONGEST_LINE].rstrip()
        statement = _REMARK.sub("", line)
        if not line:
            if comments:
                return
            continue
        if state.sCount[number] > 0 and not (comments and comments[0] == first):
            kind = "maybe"
        elif _COMMENT.fullmatch(line) and len(comments) < _LOOK_AHEAD:
            comments.append(number)
            continue
        elif _SURELY_CODE.fullmatch(statement):
            kind = "sure"
        elif _MAYBE_CODE.fullmatch(statement):
            kind = "maybe"
        else:
            return
        yield from ((comment, "commented") for comment in comments)
        comments = []
        yield number, kind


def inline_rule(state: StateInline, silent: bool) -> bool:
    """The underscores of `__init__` and the stars of `a*b*c` are no emphasis."""
    match = _SPECIAL_NAME.match(state.src, state.pos, state.posMax)
    if not match:
        match = _STARS.match(state.src, state.pos, state.posMax)
        last = state.delimiters[-1] if state.delimiters else None
        # These close an emphasis, as in `**N**ational`.
        if not match or (last and last.open and not last.close and last.length == len(match[0])):
            return False
    if not silent:
        state.pending += match[0]
    state.pos = match.end()
    return True


def indent_rule(state: StateInline, silent: bool) -> bool:
    """A paragraph's lines keep their indentation."""
    match = _INDENTED_LINE.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent:
        state.push("softbreak", "br", 0)
        state.push("indent", "", 0).content = match[1]
    state.pos = match.end()
    return True
