"""A tool call: its arguments, its state, what it printed and what it gave."""

import json
import re
from collections.abc import Iterator

from telo_jupyter.errors import counted
from telo_jupyter.modules.ai.content.frames import MAX_CELL_CHARACTERS, MAX_COLUMNS
from telo_jupyter.modules.ai.result import Table, ToolRun
from telo_jupyter.notebook.views import captions
from telo_jupyter.notebook.views.html import markup, sanitising, tables
from telo_jupyter.notebook.views.html.highlight import listing
from telo_jupyter.notebook.views.html.markdown import opening_words, rendered
from telo_jupyter.notebook.views.result import passages
from telo_jupyter.plugin import Json

#: The sign, colour and wording of each state.
STATES = {
    "queued": ("○", "faint", "queued"),
    "waiting": ("●", "amber", "waiting for approval"),
    "running": ("●", "blue", "running"),
    "done": ("✓", "green", "done"),
    "warned": ("!", "amber", "done, with a warning"),
    "failed": ("✕", "red", "failed"),
    "denied": ("⊘", "amber", "denied"),
    "interrupted": ("■", "amber", captions.UNFINISHED),
}
ALWAYS = "always allowed"
_BRIEF = 44
_LONGEST_INLINE = 60
_UNFOLDED_LINES = 8
_UNFOLDED_CHARACTERS = 800
_LANGUAGE_OF_ARGUMENT = {"sql": "sql", "code": "python", "command": "bash"}
# The groups are named after Pygments' classes for strings, numbers and keywords.
_VALUE = re.compile(
    r'(?P<s>"(?:\\.|[^"])*"?)|(?P<m>-?\d[\d.e+-]*)|(?P<k>(?:true|false|null)\b)|\w+|.', re.DOTALL
)
# SVG is left out, since it can refer to other addresses.
_IMAGE = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/=\s]+")


def sign(state: str) -> str:
    glyph, colour, _ = STATES[state]
    drawn = markup.span(colour, glyph)
    return markup.span("pulse", drawn) if state in ("running", "waiting") else drawn


def state_word(state: str) -> str:
    _, colour, word = STATES[state]
    return markup.span(colour, word)


def shown_state(call: ToolRun) -> str:
    is_warned = call.state == "done" and (call.notice or any(troubles_inside(call)))
    return "warned" if is_warned else call.state


def troubles_inside(call: ToolRun) -> Iterator[str]:
    """What went wrong in the model calls that a tool made, at any depth."""
    for nested in call.nested:
        if nested.error:
            yield f"{nested.name} failed: {nested.error.message}"
        elif nested.stopped_by:
            yield f"{nested.name} reached its {nested.stopped_by} limit"
        for inner in (each for step in nested.iterations for each in step.calls):
            if inner.state == "failed":
                yield f"{inner.name} failed in {nested.name}: {reason(inner)}"
            elif inner.state == "denied":
                yield f"{inner.name} was denied in {nested.name}"
            yield from troubles_inside(inner)


def reason(call: ToolRun) -> str:
    """Why a call failed. A traceback says that in its last line."""
    text = split_content(call)[0].removeprefix(f"{call.notice}\n").removeprefix("Error: ").strip()
    return text.rpartition("\n")[2] if "Traceback (most recent call last)" in text else text


def always_mark(calls: list[ToolRun]) -> str:
    return markup.span("meta", ALWAYS) if any(call.is_always_allowed for call in calls) else ""


def arguments_text(call: ToolRun) -> str:
    if call.arguments is None:
        return call.invalid_arguments or ""
    return ", ".join(map(_keyword, call.arguments.items()))


def is_brief(call: ToolRun) -> bool:
    """Whether `brief_signature` leaves nothing out."""
    return len(arguments_text(call)) <= _BRIEF and call.arguments is not None and not is_query(call)


def is_query(call: ToolRun) -> bool:
    """Its SQL and its result are the evidence for the answer, so both are in view."""
    return call.table is not None and call.table.data is not None


def brief_signature(call: ToolRun) -> str:
    """`name(key="value")`, short enough to leave room for the result."""
    text = arguments_text(call)
    return _signature(call.name, text if len(text) <= _BRIEF else f"{text[: _BRIEF - 8]}…")


def outcome(call: ToolRun) -> str:
    """What the call gave, in a few words."""
    if call.table:
        return _shape(call.table)
    if call.passages:
        return passages.summary(call.passages)
    if _returns_an_answer(call):
        return opening_words(call.nested[-1].text, 80) or "no text"
    text, images = split_content(call)
    words = [counted(len(images), "image")] if images else []
    lines = text.strip().count("\n") + 1
    words.append(
        f"{lines:,} lines of text" if lines > _UNFOLDED_LINES else markup.one_line(text, 80)
    )
    return ", ".join(filter(None, words)) or "no text"


def _returns_an_answer(call: ToolRun) -> bool:
    """Whether the result is that of the model call inside: its text, or its wire shape."""
    text = split_content(call)[0]
    return bool(call.nested) and (text == call.nested[-1].text or text.startswith('{"text":'))


def split_content(call: ToolRun) -> tuple[str, list[Json]]:
    content = call.content
    if isinstance(content, str):
        return markup.without_colours(content), []
    texts = (p.get("text", f"<{p.get('name')}>") for p in content if p["type"] != "image")
    images = [part for part in content if part["type"] == "image"]
    return markup.without_colours("\n".join(texts)), images


def heading(call: ToolRun, *, timed: bool) -> str:
    """The call's own line, and below it any arguments too long for that."""
    if call.arguments is None:
        inline, below = ["…"], _long_text(call.invalid_arguments or "", boxed=True)
    else:
        long = {name: v for name, v in call.arguments.items() if _needs_block(v) or is_query(call)}
        inline = [_keyword(pair) for pair in call.arguments.items() if pair[0] not in long]
        if long:
            inline.append("…")
        below = "".join(_argument_block(name, value) for name, value in long.items())
    line = sign(shown_state(call)) + markup.span(
        "wrapped", _signature(call.name, ", ".join(inline))
    )
    line += always_mark([call]) + markup.span("state", state_word(shown_state(call)))
    if timed and call.seconds:
        line += markup.span("meta", captions.duration(call.seconds))
    if call.state == "waiting":
        # Where our JupyterLab extension puts the buttons.
        below += f'<div class="telo-slot telo-slot-{call.approval_id}"></div>'
    return markup.div("call-line", line) + markup.div("indent", below)


def printed_text(call: ToolRun) -> str:
    """As a terminal would leave it: of a line that was written over, the last version."""
    lines = markup.without_colours(call.printed).rstrip().split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def printed(call: ToolRun) -> str:
    text = printed_text(call)
    if not text:
        return ""
    if call.state == "running":
        shown = markup.pre("\n".join(text[-_UNFOLDED_CHARACTERS:].split("\n")[-_UNFOLDED_LINES:]))
    else:
        shown = _long_text(text)
    return markup.div("printed", markup.div("quiet", "Printed") + shown)


def displayed(call: ToolRun) -> str:
    shown = "".join(_display(*each) for each in call.displayed)
    return markup.div("printed", markup.div("quiet", "Displayed") + shown) if shown else ""


def _display(media_type: str, data: str) -> str:
    if media_type.startswith("image/"):
        return image({"mediaType": media_type, "data": data}, "An image that the tool displayed")
    if media_type == "text/html":
        return markup.div("scroll", sanitising.sanitised(data))
    if media_type in ("text/markdown", "text/latex"):
        return rendered(data)
    return _long_text(markup.without_colours(data))


def result(call: ToolRun) -> str:
    text, images = split_content(call)
    notice = markup.div("warning", markup.text(call.notice.strip("[]"))) if call.notice else ""
    return notice + _result(call, text.removeprefix(f"{call.notice}\n") if notice else text, images)


def _result(call: ToolRun, text: str, images: list[Json]) -> str:
    if call.state == "done":
        if call.table:
            return _table(call.table)
        if call.passages:
            return passages.listing(call.passages, call.first_number)
        language = "json" if text.startswith(("{", "[")) else ""
        shown = _long_text(text, language, boxed=True) if text or not images else ""
        if _returns_an_answer(call):
            shown = markup.folded("As the calling model got it", shown)
        return shown + "".join(image(each, "The image that the tool returned") for each in images)
    text = text.removeprefix("Error: ")
    if call.state == "failed":
        return markup.div("error", _long_text(text) + markup.div("quiet", markup.text(call.origin)))
    return markup.div("warning", markup.text(text[:1].upper() + text[1:]))


def _coloured(arguments: str) -> str:
    """Colours the values in a line of arguments, which may end in the middle of one."""
    return "".join(
        f'<span class="{match.lastgroup}">{markup.literal(match[0])}</span>'
        if match.lastgroup
        else markup.literal(match[0])
        for match in _VALUE.finditer(arguments)
    )


def _signature(name: str, arguments: str) -> str:
    name = markup.literal(markup.one_line(name, 80))
    return f'<code class="telo-call highlight"><b>{name}</b>({_coloured(arguments)})</code>'


def _keyword(pair: tuple[str, object]) -> str:
    return f"{pair[0]}={_json(pair[1])}"


def _needs_block(value: object) -> bool:
    return len(_json(value)) > _LONGEST_INLINE or (isinstance(value, str) and "\n" in value)


def _argument_block(name: str, value: object) -> str:
    # Code and prose are unreadable as JSON strings.
    text, language = (
        (value, _LANGUAGE_OF_ARGUMENT.get(name, ""))
        if isinstance(value, str)
        else (_json(value, indent=2), "json")
    )
    return markup.div("quiet", markup.text(name)) + _long_text(text, language, boxed=True)


def _long_text(text: str, language: str = "", *, boxed: bool = False) -> str:
    """The first lines of `text`, with all of it in a fold if there is more."""

    def block(part: str) -> str:
        return listing(part, language) if boxed else markup.pre(part)

    text = text.rstrip("\n")
    lines = text.count("\n") + 1
    if lines <= _UNFOLDED_LINES and len(text) <= _UNFOLDED_CHARACTERS:
        return block(text)
    start = "\n".join(text[: _UNFOLDED_CHARACTERS // 2].split("\n")[: _UNFOLDED_LINES // 2])
    size = f"{lines:,} lines" if lines > _UNFOLDED_LINES else f"{len(text):,} characters"
    return block(f"{start} …") + markup.folded(f"All {size}", markup.div("scroll", block(text)))


def _table(table: Table) -> str:
    drawn = tables.table(table.headers, table.rows)
    return markup.div("scroll", drawn) + markup.div("quiet", f"{_shape(table)}. {_seen(table)}")


def _seen(table: Table) -> str:
    if table.total_rows and not table.rows:
        return "The model saw no whole row."
    parts = []
    if len(table.rows) < table.total_rows:
        rows = "row" if len(table.rows) == 1 else f"{len(table.rows)} rows"
        parts.append(f"the first {rows}")
    if table.total_columns > MAX_COLUMNS:
        parts.append(f"the first {MAX_COLUMNS} columns")
    if any(len(cell) > MAX_CELL_CHARACTERS for row in table.rows for cell in row):
        parts.append(f"the first {MAX_CELL_CHARACTERS} characters of each text")
    return f"The model saw {' and '.join(parts) or 'all of it'}."


def _shape(table: Table) -> str:
    rows = counted(table.total_rows, "row")
    return f"{rows} × {counted(table.total_columns, 'column')}"


def image(part: Json, description: str) -> str:
    source = f"data:{part.get('mediaType')};base64,{part.get('data')}"
    if not _IMAGE.fullmatch(source):
        return markup.div("quiet", markup.text(f"An image ({part.get('mediaType')}), not shown."))
    return f'<img class="telo-image" alt="{description}" src="{source}">'


def _json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, default=str, indent=indent)
