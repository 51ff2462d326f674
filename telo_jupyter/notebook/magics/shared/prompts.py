"""From what was typed to a call's inputs. Only `${{ python }}` is replaced, and only once."""

import re
from typing import Any

from telo_jupyter.errors import TeloError
from telo_jupyter.manifest.markers import Code, UnclosedMarkerError, split_markers
from telo_jupyter.modules.ai.content.values import Content, joined
from telo_jupyter.notebook.magics.context import MagicContext, warn
from telo_jupyter.notebook.syntax import Line, option_value, usage_error
from telo_jupyter.plugin import Json

INPUT_OF_OPTION = {
    "--system": "system",
    "-o": "options",
    "--after": "after",
    "--schema": "schema",
    "--confidence": "confidence",
}

# Not after what makes it LaTeX: \frac{a}{b}, x^{n}, x_{i}.
_FORMAT_FIELD = re.compile(
    r"(?<![\w\\{}^])\{([^\W\d]\w*)(?:\.\w+|\[[^\]{}]*\])*\}|\{\{ *(\w+) *\}\}"
)


def prompt_text(line: Line, cell: str | None) -> str:
    body = (cell or "").replace("\r\n", "\n").strip("\n")
    return "\n".join(filter(None, [line.prompt, body if body.strip() else ""]))


class Template:
    def __init__(self, text: str, context: MagicContext, *, raw: bool = False) -> None:
        self._context = context
        try:
            self._pieces = [text] if raw else split_markers(text)
        except UnclosedMarkerError as error:
            raise usage_error(
                f"{error} It starts at: {text[error.index :][:40]!r}\n"
                "To send it as it is, put --raw before the prompt."
            ) from None

    def warn_of_braces(self, *also: str) -> None:
        """Other tools replace `{df}`, and here it would go to the model as it is."""
        names = self._context.names
        for piece in self._pieces:
            for match in _FORMAT_FIELD.finditer(piece) if isinstance(piece, str) else ():
                name = match[1] or match[2]
                if name in also or (
                    name in names and name not in self._context.shell.user_ns_hidden
                ):
                    meant = f"${{{{ {match[0].strip('{} ')} }}}}"
                    warn(f"{match[0]} is sent as it is. For the variable's value, write {meant}")
                    return

    @property
    def is_one_value(self) -> bool:
        return len(self._pieces) == 1 and isinstance(self._pieces[0], Code)

    def value(self, **more: Any) -> Any:
        """Of a text that `is_one_value`."""
        (code,) = self._pieces
        assert isinstance(code, Code)
        return self._context.evaluate(code.text, f"${{{{ {code.text} }}}}", **more)

    def fill(self, **more: Any) -> Content:
        return joined([p if isinstance(p, str) else self._content(p, more) for p in self._pieces])

    def _content(self, code: Code, more: dict[str, Any]) -> Content:
        written = f"${{{{ {code.text} }}}}"
        value = self._context.evaluate(code.text, written, **more)
        try:
            return self._context.reader.content(value, written)
        except Exception as error:
            message = f"{written} cannot be sent: {error}"
        redacted = self._context.telo.runtime.environment.redact(message)
        raise TeloError("ERR_PROMPT_EXPRESSION", redacted)


def option_input(option: str, line: Line, context: MagicContext, **more: Any) -> Any:
    """The input that an option of `INPUT_OF_OPTION` gives. `more` are further names in scope."""
    if option == "--confidence":
        return True
    if option == "-o":
        return dict(_option(pair, context, more) for pair in line.options["-o"])
    text = line.options[option][0]
    if option == "--system":
        system = Template(text, context, raw="--raw" in line.options).fill(**more)
        if not isinstance(system, str):
            raise usage_error("--system takes text only. Put the image or the PDF in the prompt.")
        return system
    value = context.evaluate(_without_marker(text), f"{option} {text}", **more)
    if value is None:
        raise usage_error(f"{option} {text}: that is None.")
    return value


def starts_its_conversation(line: Line, context: MagicContext) -> bool:
    """With `--into chat --after chat`, one cell serves for the first turn and for each next."""
    into = line.get("--into")
    is_same = into is not None and _without_marker(line.get("--after") or "").strip() == into
    return is_same and context.names.get(str(into)) is None


def _without_marker(code: str) -> str:
    return code[3:-2] if code.startswith("${{") and code.endswith("}}") else code


def _option(pair: str, context: MagicContext, more: Json) -> tuple[str, Any]:
    key, _, text = pair.partition("=")
    if not (key and text):
        raise usage_error("-o takes KEY=VALUE with no space in it, such as -o temperature=0.2")
    if _without_marker(text) != text:
        value = context.evaluate(_without_marker(text), text, **more)
        return key, value.tolist() if hasattr(value, "tolist") else value
    value = option_value(key, text)
    return key, Template(value, context).fill(**more) if isinstance(value, str) else value
