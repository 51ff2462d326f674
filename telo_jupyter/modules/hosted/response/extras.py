"""Log-probabilities, citations and images, from any protocol, in the shapes of a reply."""

import re
from typing import Any

from telo_jupyter.modules.hosted.tolerant import as_count, as_map, as_maps, as_text, fix_surrogates
from telo_jupyter.plugin import Json

#: Stands for a probability of zero, since JSON has no infinity.
_LOWEST_LOGPROB = -9999.0
_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,(.*)", re.DOTALL)
#: By our name for a member of a citation, the servers' names.
_CITATION_TEXTS = {
    "url": ("url", "source"),
    "title": ("title", "document_title", "filename", "file_id"),
    "quote": ("cited_text", "content", "snippet"),
}
_CITATION_COUNTS = {"start": "start_index", "end": "end_index", "page": "start_page_number"}


class Extras:
    """What an answer brings besides its text and calls."""

    def __init__(self) -> None:
        self.logprobs: list[Json] = []
        self.images: list[Json] = []
        # Some servers repeat their citations in every chunk.
        self._citations: dict[str, Json] = {}

    def members(self) -> Json:
        citations = list(self._citations.values())
        members = {"logprobs": self.logprobs, "citations": citations, "images": self.images}
        return {name: value for name, value in members.items() if value}

    def add_logprobs(self, tokens: Any) -> None:
        for token in as_maps(tokens):
            top = [_token(each) for each in as_maps(token.get("top_logprobs"))]
            self.logprobs.append({**_token(token), "top": top})

    def add_citations(self, citations: Any) -> None:
        for given in citations if isinstance(citations, list) else [citations]:
            source = {"url": given} if isinstance(given, str) else as_map(given)
            source = as_map(source.get("url_citation")) or source
            citation: Json = {}
            for ours, theirs in _CITATION_TEXTS.items():
                if text := next(filter(None, (as_text(source.get(n)) for n in theirs)), ""):
                    citation[ours] = fix_surrogates(text)
            for ours, name in _CITATION_COUNTS.items():
                if citation and (count := as_count(source.get(name))) is not None:
                    citation[ours] = count
            if citation:
                self._citations[repr(citation)] = citation

    def add_image(self, url: str) -> None:
        """An image that is only an address stays one. Nothing is fetched."""
        if inline := _DATA_URL.fullmatch(url := fix_surrogates(url)):
            self.images.append({"type": "image", "data": inline[2], "mediaType": inline[1]})
        elif url:
            self.images.append({"type": "image", "url": url})


def _token(token: Json) -> Json:
    logprob: Any = token.get("logprob")
    is_usable = type(logprob) in (int, float) and _LOWEST_LOGPROB < logprob < 1
    return {
        "token": fix_surrogates(as_text(token.get("token"))),
        "logprob": float(logprob) if is_usable else _LOWEST_LOGPROB,
    }
