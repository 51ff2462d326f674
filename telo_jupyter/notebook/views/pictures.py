"""The saved form of what an image model gave: static HTML, and plain text."""

import base64

from telo_jupyter.errors import counted
from telo_jupyter.modules.ai.content.pictures import Picture, Pictures
from telo_jupyter.notebook.views.captions import price
from telo_jupyter.notebook.views.html import markup
from telo_jupyter.notebook.views.html.style import standalone
from telo_jupyter.notebook.views.result import tool_calls

_NOT_WHOLE = {
    "content-filter": "The provider's content filter refused this.",
    "error": "The model reported an error.",
}


def html(value: Picture | Pictures) -> str:
    if isinstance(value, Picture):
        return standalone(_image(value))
    text = markup.text(_text(value))
    return standalone(
        markup.div("gallery", "".join(f"<div>{_image(each)}</div>" for each in value.images))
        + markup.div("quiet" if value.finish_reason == "stop" else "warning", text)
        + markup.div("footer", markup.text(_footer(value)))
    )


def plain(value: Picture | Pictures) -> str:
    return repr(value)


def _image(picture: Picture) -> str:
    part = {**picture, "data": base64.b64encode(picture.data).decode()}
    return tool_calls.image(part, "A picture that the model made")


def _text(result: Pictures) -> str:
    """Why pictures are missing, or the prompt that the model used in place of the one given."""
    prompts = (each.get("details", {}).get("revisedPrompt") for each in result.images)
    revised = [f"Drawn from: {prompt}" for prompt in dict.fromkeys(map(str, filter(None, prompts)))]
    return " ".join(filter(None, [_NOT_WHOLE.get(result.finish_reason), result.text, *revised]))


def _footer(result: Pictures) -> str:
    facts = [markup.one_line(result.model, 80), counted(len(result.images), "picture")]
    sized = (each for each in result.images if {"width", "height"} <= each.keys())
    facts += dict.fromkeys(f"{each['width']} × {each['height']}" for each in sized)
    if usage := result.get("usage"):
        facts.append(f"{usage['total']:,} {usage['unit']}")
    if result.charges:
        facts.append(price(result.charges))
    return " · ".join(filter(None, facts))
