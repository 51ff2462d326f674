"""Draw a picture with an Ai.Image or an image model, or edit one.

%ai_image NAME [options] prompt
%ai_image NAME Add a storm to ${{ picture }}

As %%ai_image NAME [options], the cell's body is the prompt. Pictures in the prompt, such
as an earlier result or a Path, are the ones to edit.

--into VAR       also bind the result to VAR
--save FILE      also write the picture to FILE, and any others beside it
--mask EXPR      a picture that is transparent where the first may be repainted
-o KEY=VALUE     a model option, such as -o size=1024x1024 -o quality=low -o n=2
--raw            send the prompt with no interpolation

The result has .images, .finish_reason, .text and .save(path).
"""

from functools import partial
from itertools import count

from IPython.display import display

from telo_jupyter.modules.ai.content.pictures import Pictures
from telo_jupyter.modules.ai.content.values import text_part
from telo_jupyter.modules.ai.image.kinds import ImageModel, ImageResource
from telo_jupyter.notebook import latest
from telo_jupyter.notebook.magics.context import MagicContext
from telo_jupyter.notebook.magics.shared.prompts import Template, option_input, prompt_text
from telo_jupyter.notebook.syntax import Line, Syntax, read_line, usage_error, variable_name
from telo_jupyter.notebook.views.waiting import WaitingView
from telo_jupyter.plugin import Json
from telo_jupyter.runtime.compile import kinds
from telo_jupyter.runtime.execute.threads.progress import run_with_view

SYNTAX = Syntax(
    "ai_image",
    {"--into": "text", "--save": "text", "--mask": "code", "-o": "code", "--raw": "flag"},
    accepts=lambda kind: issubclass(kinds.resource_class(kind), ImageResource),
)


def run(text: str, cell: str | None, context: MagicContext) -> Pictures:
    line = read_line(text, SYNTAX)
    if not line.positional:
        raise usage_error("Name what is to draw: %ai_image NAME [options] prompt")
    name, into = line.positional[0], variable_name(line.get("--into"))
    resource = context.telo.runtime.named(name).resource
    if not isinstance(resource, ImageResource):
        raise usage_error(
            f"{resource.label} draws no pictures. Name an Ai.Image or an image model."
        )
    inputs = _inputs(line, cell, context)
    if isinstance(resource, ImageModel) and inputs["images"]:
        edit = "inpaint" if "mask" in inputs else "edit"
        inputs["intent"] = edit if inputs["prompt"] else "variation"
    # Read before the picture is paid for, since it may have a mistake.
    file = line.get("--save") and Template(str(line.get("--save")), context).fill()
    draw = partial(context.telo[name].invoke, **inputs)
    result: Pictures = run_with_view(partial(WaitingView, name), draw)
    latest.remember(result)
    if into:
        context.shell.user_ns[into] = result
    if file:
        # Shown first, so that the picture is not lost if the file cannot be written.
        display(result)
        context.show_once.mark_shown(result)
        print("Saved", ", ".join(map(str, result.save(str(file)))))
    return result


def _inputs(line: Line, cell: str | None, context: MagicContext) -> Json:
    raw = "--raw" in line.options
    template = Template(prompt_text(line, cell), context, raw=raw)
    if not raw:
        template.warn_of_braces()
    content = template.fill()
    parts = [text_part(content)] if isinstance(content, str) else content
    inputs = {"prompt": _prompt(parts), "images": [p for p in parts if p["type"] != "text"]}
    for option, name in (("-o", "options"), ("--mask", "mask")):
        if option in line.options:
            inputs[name] = option_input(option, line, context)
    return inputs


def _prompt(parts: list[Json]) -> str:
    """The pictures are sent apart, so the words name each where it stood."""
    if not any(part.get("text", "").strip() for part in parts):
        return ""
    numbers = count(1)
    words = (p["text"] if p["type"] == "text" else f"[image {next(numbers)}]" for p in parts)
    return "".join(words).strip()
