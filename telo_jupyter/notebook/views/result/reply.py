"""One answer of a model: its reasoning, its text and what is said about it."""

import json

from telo_jupyter.modules.ai.result import Result
from telo_jupyter.notebook.views import captions
from telo_jupyter.notebook.views.html import markup
from telo_jupyter.notebook.views.html.highlight import listing
from telo_jupyter.notebook.views.html.markdown import GrowingMarkdown, link, rendered
from telo_jupyter.notebook.views.result import passages, tool_calls

BUSY = markup.span("pulse", markup.span("blue", "●"))


def reasoning(text: str) -> str:
    return markup.folded("Reasoning", markup.div("aside", rendered(text))) if text.strip() else ""


def thinking(text: str) -> str:
    """Reasoning that is still arriving. A fold would close again at each update."""
    latest = " ".join(text[-200:].split())
    ellipsis = "…" if len(text) > 200 else ""
    return markup.div("quiet", f"Reasoning: <i>{ellipsis}{markup.phrase(latest)}</i>")


def body(result: Result) -> str:
    """The answer's text. An answer that was asked for as data is shown as JSON."""
    if not result.typed:
        return passages.with_citations(rendered(result.text), result.sources)
    try:
        text = json.dumps(json.loads(result.text, parse_float=_exact), indent=2, ensure_ascii=False)
    except (ValueError, RecursionError):
        text = result.text
    return listing(text, "json") if text else ""


def _exact(number: str) -> float:
    if repr(float(number)) != number:
        raise ValueError("Indenting would rewrite this number.")
    return float(number)


def sources(result: Result) -> list[tuple[str, str]]:
    """The title and address of each source that is cited. Either may be empty."""
    titles: dict[str, tuple[str, str]] = {}
    for citation in result.citations:
        url = citation.get("url", "")
        title = markup.one_line(citation.get("title") or citation.get("quote", ""), 120)
        if "page" in citation:
            title += f", page {citation['page']}"
        titles.setdefault(url or title, (title, url))
    return list(titles.values())


def _images_and_sources(result: Result) -> str:
    shown = [
        markup.div("quiet", link(f"[image: {markup.one_line(each['url'], 80)}]", each["url"]))
        if "url" in each
        else tool_calls.image(each, "An image that the model made")
        for each in result.images
    ]
    for number, (title, url) in enumerate(sources(result), 1):
        # The address is in view, since the title is the model's or a stranger's word.
        line = [f"[{number}]", markup.text(title), link(markup.one_line(url, 80), url)]
        shown.append(markup.div("quiet", " ".join(filter(None, line))))
    return "".join(shown)


def ending(result: Result, *, live: bool = False) -> str:
    busy = f"{BUSY} " if live and result.state == "running" else ""
    stopped = f"{tool_calls.sign('interrupted')} " if result.state == "interrupted" else ""
    footer = markup.div("footer", busy + stopped + markup.text(captions.footer(result, live=live)))
    notice = markup.div("warning", markup.text(captions.notice(result)))
    return _images_and_sources(result) + notice + footer


def whole(result: Result) -> str:
    return (
        reasoning(result.reasoning)
        + body(result)
        + passages.section(result.sources)
        + ending(result)
    )


class GrowingReply:
    """The reasoning and text of one turn, as blocks of which few change from draw to draw."""

    def __init__(self) -> None:
        self._text = GrowingMarkdown()
        self._reasoning = ("", "")

    def blocks(self, thought: str, text: str, *, typed: bool, thinks: bool) -> list[str]:
        if thought and thinks and not text:
            return [thinking(thought)]
        if thought != self._reasoning[0]:
            self._reasoning = (thought, reasoning(thought))
        blocks = self._text.blocks(f"```json\n{text}" if typed and text else text)
        return [self._reasoning[1], *blocks] if thought else blocks


class LiveAnswer:
    def __init__(self, result: Result) -> None:
        self._result = result
        self._reply = GrowingReply()

    def blocks(self) -> list[str]:
        result = self._result
        *settled, last = self._reply.blocks(
            result.reasoning, result.text, typed=result.typed, thinks=result.state == "running"
        )
        blocks = [*settled, last]
        if not result.typed:
            blocks = [passages.with_citations(block, result.sources) for block in blocks]
        if result.sources:
            # A block of their own is sent once, and what was opened in it stays open.
            blocks += [passages.section(result.sources), ""]
        return [*blocks[:-1], blocks[-1] + ending(result, live=True)]
