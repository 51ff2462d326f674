"""`--encode`: an answer as the bytes that would go over the wire."""

import codecs
import re
import sys
from contextlib import closing

from telo_jupyter.api.application import Telo
from telo_jupyter.api.chat import ChatRun, ChatStream
from telo_jupyter.errors import InvokeError
from telo_jupyter.notebook.magics.context import warn
from telo_jupyter.notebook.syntax import usage_error
from telo_jupyter.notebook.views import captions

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show_encoded(run: ChatRun, telo: Telo, name: str) -> None:
    """On stdout, which is live, saved and plain in every front end."""
    encoder = telo.runtime.named(name)
    label = encoder.label
    if not encoder.is_a("codec#Encoder"):
        raise usage_error(f"--encode takes an encoder, such as an Sse.Encoder. {label} is none.")
    decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
    last = "\n"
    try:
        with closing(telo[name].stream(input=ChatStream(run, telo))) as chunks:
            for chunk in chunks:
                if not isinstance(chunk, bytes):
                    message = f"{label} gave a {type(chunk).__name__}, not bytes."
                    raise InvokeError("ERR_CONTRACT_VIOLATION", message)
                text = _CONTROL.sub(lambda c: ascii(c[0])[1:-1], decoder.decode(chunk))
                sys.stdout.write(text)
                last = text[-1:] or last
    finally:
        print(decoder.decode(b"", final=True), end="" if last == "\n" else "\n", flush=True)
    # NDJSON and SSE write a failure as a frame and end normally. The cell must still fail.
    if run.failure:
        raise run.failure
    if run.result and (notice := captions.notice(run.result)):
        warn(notice)
