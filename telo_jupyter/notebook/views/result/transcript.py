"""A result as plain text, in pieces that only grow while it runs, so a terminal can follow it."""

from collections.abc import Iterator
from textwrap import indent

from telo_jupyter.errors import counted
from telo_jupyter.modules.ai.result import Result, ToolRun
from telo_jupyter.notebook.views import captions
from telo_jupyter.notebook.views.html.markup import clean
from telo_jupyter.notebook.views.result import passages, reply, tool_calls

_MAX_LINES = 12
_MAX_CHARACTERS = 1_200


def text(result: Result) -> str:
    # The state is read first: what is read after the end is whole.
    running = result.state == "running"
    so_far = clean("".join(_steps(result, running)) if result.max_steps else result.text.rstrip())
    if running:
        return so_far
    images = counted(len(result.images), "image") if result.images else ""
    sources = [
        " ".join(clean(f"{number}: {title} {url}").split())
        for number, (title, url) in enumerate(reply.sources(result), 1)
    ]
    given = [f"{number}: {passages.label(each)}" for number, each in enumerate(result.sources, 1)]
    lines = filter(
        None, [images, *given, *sources, captions.notice(result), captions.footer(result)]
    )
    gap = "" if not so_far else "\n" if so_far.endswith("\n") else "\n\n"
    return so_far + gap + "\n".join(f"[{line}]" for line in lines)


def _steps(result: Result, running: bool) -> Iterator[str]:
    steps = captions.numbered(result)
    for index, (number, step) in enumerate(steps):
        writing = running and index == len(steps) - 1 and not step.finish_reason
        yield "\n" if index else f"[{result.name}]\n"
        yield step.text.strip()
        if writing:
            return
        if step.text.strip():
            yield "\n"
        if step.rejected:
            yield f"  sent back: {step.rejected}\n"
        if step.calls:
            yield f"[step {number}]\n"
        for call in step.calls:
            yield f"> {call.name}({_shortened(tool_calls.arguments_text(call))})\n"
            if call.state in ("queued", "waiting", "running"):
                return
            yield indent("".join(_outcome(call)), "  ")


def _outcome(call: ToolRun) -> Iterator[str]:
    if call.is_always_allowed:
        yield f"{tool_calls.ALWAYS}\n"
    if printed := tool_calls.printed_text(call):
        yield _labelled("printed", printed)
    if call.displayed:
        yield _labelled("displayed", ", ".join(media_type for media_type, _ in call.displayed))
    for nested in call.nested:
        yield indent(text(nested), "| ", lambda _: True) + "\n"
    content, images = tool_calls.split_content(call)
    if call.passages:
        content = passages.summary(call.passages)
    if call.state != "done":
        content = content.removeprefix("Error: ")
    if images:
        content = f"<{counted(len(images), 'image')}> {content}"
    yield _labelled(captions.UNFINISHED if call.state == "interrupted" else call.state, content)


def _labelled(label: str, words: str) -> str:
    words = _shortened(words.strip())
    return f"{label}:\n{indent(words, '  ')}\n" if "\n" in words else f"{label}: {words}\n"


def _shortened(words: str) -> str:
    start = "\n".join(words[:_MAX_CHARACTERS].split("\n")[:_MAX_LINES])
    more = len(words) - len(start)
    return f"{start} … ({counted(more, 'more character')})" if more else start
