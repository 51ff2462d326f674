"""The code in an answer."""

import ast
import re
import warnings
from dataclasses import dataclass

_PYTHON = re.compile(r"i?py(thon)?3?|pycon")
_OUTPUT = ("text", "txt", "plaintext", "output", "console")


@dataclass(frozen=True)
class Block:
    #: "python" for anything that a cell can run, also a cell magic over another language.
    language: str
    code: str
    #: The answer was cut in the middle of it.
    is_cut: bool = False


def code_blocks(text: str, *, is_whole: bool) -> list[Block]:
    """The blocks that make up the answer's code: the Python, or else those of one language."""
    blocks = _fenced(text, is_whole)
    if not blocks and _is_a_program(text):
        return [Block("python", text.strip("\n"), not is_whole)]
    languages = [block.language for block in blocks if block.language not in _OUTPUT]
    if "python" in languages:
        return [block for block in blocks if block.language == "python"]
    # A block that names no language may be code, or only what the code prints.
    if programs := [b for b in blocks if not b.language and _is_a_program(b.code)]:
        return [Block("python", block.code, block.is_cut) for block in programs]
    first = next(filter(None, languages), "")
    return [block for block in blocks if block.language == first]


def joined(blocks: list[Block]) -> str:
    """Nothing if any is cut: half a program may run, and do harm."""
    return "" if any(b.is_cut for b in blocks) else "\n\n".join(b.code for b in blocks)


def _fenced(text: str, is_whole: bool) -> list[Block]:
    from markdown_it import MarkdownIt

    blocks = []
    for token in MarkdownIt("commonmark", {"html": False}).disable("inline").parse(text):
        if token.type != "fence" or not token.map:
            continue
        lines = re.findall(r".*\n|.+", token.content)
        is_closed = token.map[1] - token.map[0] == len(lines) + 2
        is_cut = not (is_closed or is_whole)
        code = _without_prompts(token.content.strip("\n").rstrip())
        language = next(iter(re.findall(r"[\w+#-]+", token.info.lower())), "")
        if _PYTHON.fullmatch(language) or code.startswith("%%"):
            language = "python"
        if code or is_cut:
            blocks.append(Block(language, code, is_cut))
    return blocks


def _without_prompts(code: str) -> str:
    """Of a session at Python's prompt, only what was typed."""
    if not code.startswith(">>> "):
        return code
    return "\n".join(re.findall(r"(?m)^(?:>>>|\.\.\.)(?: |$)(.*)", code))


def _is_a_program(text: str) -> bool:
    """A word, a number or JSON is valid Python too, but does nothing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.strip("\n"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    acts = (ast.Call, ast.Assign, ast.AugAssign, ast.Import, ast.ImportFrom)
    return any(isinstance(node, (*acts, ast.FunctionDef, ast.ClassDef)) for node in ast.walk(tree))
