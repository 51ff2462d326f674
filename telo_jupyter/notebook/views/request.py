"""What a call would send, for `--dry-run`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from telo_jupyter.notebook.views.html import markup
from telo_jupyter.notebook.views.html.highlight import listing
from telo_jupyter.notebook.views.html.style import standalone
from telo_jupyter.secrets.plain_text import without_secrets


def request_html(request: Mapping[str, Any], secrets: Sequence[str] = ()) -> str:
    sections = "".join(
        markup.div("quiet", markup.text(label)) + listing(text, language)
        for label, text, language in _sections(request, secrets)
    )
    return standalone(sections + markup.div("footer", markup.text(_footer(request))))


def request_plain(request: Mapping[str, Any], secrets: Sequence[str] = ()) -> str:
    sections = [f"[{label}]\n{text}" for label, text, _ in _sections(request, secrets)]
    return markup.clean("\n\n".join([*sections, f"[{_footer(request)}]"]))


def _footer(request: Mapping[str, Any]) -> str:
    return f"Dry run: nothing was sent to {request.get('model') or 'the model'}."


def _sections(request: Mapping[str, Any], secrets: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Each label, with its text and that text's language."""
    for message in request["messages"]:
        content, calls = message.get("content") or "", message.get("toolCalls")
        if content or not calls:
            text = content if isinstance(content, str) else "\n".join(map(_part, content))
            yield message["role"], without_secrets(text, secrets), ""
        if calls:
            yield f"{message['role']}: tool calls", _json(calls), "json"
    for name in ("options", "tools", "schema"):
        if request.get(name):
            yield name, _json(request[name]), "json"


def _part(part: Mapping[str, Any]) -> str:
    if part.get("type") == "text":
        return str(part["text"])
    return f"<{part.get('name') or part.get('mediaType') or part.get('type')}>"


def _json(value: object) -> str:
    short = json.dumps(value, ensure_ascii=False, default=str)
    return (
        short if len(short) <= 80 else json.dumps(value, ensure_ascii=False, default=str, indent=2)
    )
