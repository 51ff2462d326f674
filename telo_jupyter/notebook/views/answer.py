"""The saved form of a result: static HTML, and plain text. The same result gives the same bytes."""

from telo_jupyter.modules.ai.result import Result
from telo_jupyter.notebook.views.html.style import standalone
from telo_jupyter.notebook.views.result import reply, transcript
from telo_jupyter.notebook.views.result.trace import Trace


def html(result: Result) -> str:
    if result.max_steps:
        return standalone(Trace(timed=not result.stable).whole(result))
    return standalone(reply.whole(result))


def plain(result: Result) -> str:
    return transcript.text(result)
