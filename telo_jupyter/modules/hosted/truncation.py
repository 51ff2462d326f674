"""Noticing that a server dropped part of a prompt without a word, as Ollama does."""

import re
from urllib.parse import urlsplit

from telo_jupyter.modules.hosted.request import Request, text_in
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.failures import ERR_CONTEXT_LENGTH, Failure
from telo_jupyter.plugin import Json

_OLLAMA_PORT = 11434
#: Ollama's smallest default context. A prompt that is cut keeps at least half of the context.
_SMALLEST_CONTEXT = 2048
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_PUNCTUATION = r"!-/:-@\[-`{-~"
#: Tokenizers keep these apart, so each takes a token at least. White space may take none.
_PIECE = re.compile(
    rf"[0-9]{{1,3}}|[{_UNSPACED}]{{1,4}}|[^\s0-9{_PUNCTUATION}{_UNSPACED}]{{1,32}}"
    rf"|[{_PUNCTUATION}](?=[\s0-9])"
)
_REPEATS = re.compile(r"(\D)\1{3,}")
_MARGIN = 0.9
_FIX = (
    "Shorten the prompt, or raise the server's context. For Ollama, start it as "
    "`OLLAMA_CONTEXT_LENGTH=32768 ollama serve`, or set `PARAMETER num_ctx` in a Modelfile."
)


def is_at_ollamas_port(endpoint: Endpoint) -> bool:
    return urlsplit(endpoint.base_url).port == _OLLAMA_PORT


def least_tokens(text: str) -> int:
    """No tokenizer makes fewer of it."""
    return int(_MARGIN * len(_PIECE.findall(_REPEATS.sub(r"\1", text))))


def check_prompt_was_read(request: Request, usage: Json, fingerprint: object) -> None:
    """Raises if the server counted fewer tokens than any tokenizer could make of the text."""
    read, cached = usage["promptTokens"], usage.get("cachedTokens", 0)
    is_ollama = fingerprint == "fp_ollama" or is_at_ollamas_port(request.endpoint)
    fills_a_context = read >= _SMALLEST_CONTEXT // 2
    if is_ollama:
        # It drops a conversation's early messages whole, which may leave very little.
        has_history = any(message["role"] == "assistant" for message in request.messages)
        is_suspect = fills_a_context or (has_history and read > 0)
    else:
        # Other servers count in ways of their own, but Ollama may be behind a gateway.
        is_suspect = fills_a_context and any(
            (read - kept).bit_count() == 1 for kept in range(-1, 4)
        )
    if not is_suspect:
        return
    text = "\n".join(text_in(message.get("content") or "") for message in request.messages)
    least = least_tokens(text)
    if cached > read:
        read += cached  # This server does not count what it had cached as part of the prompt.
    if read < least and (fills_a_context or least > _SMALLEST_CONTEXT):
        cause = (
            f"{{server}} cut the prompt to fit the context of '{{model}}': it read {read:,} "
            f"tokens of at least {least:,}"
        )
        raise Failure(ERR_CONTEXT_LENGTH, cause, fix=_FIX)
