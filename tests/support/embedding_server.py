"""OpenAI's `/embeddings` on loopback. It answers in reverse order, as a server may."""

import json

from tests.support.chat_server import ChatServer


def vector_of(text):
    return [float(len(text)), float(sum(map(ord, text))), 0.5]


class EmbeddingServer(ChatServer):
    """A reply that is queued with `raw` goes first. A token is a word."""

    def __init__(self):
        super().__init__()
        self.most_texts, self.most_characters = 2048, 100
        #: The texts of the requests that were answered.
        self.embedded = []

    def _respond(self, request):
        if self._script:
            return super()._respond(request)
        self.requests.append(request)
        texts = request.body["input"]
        if len(texts) > self.most_texts:
            return _refusal(f"At most {self.most_texts} inputs are allowed.")
        if max(map(len, texts)) > self.most_characters:
            return _refusal("This model's maximum context length is 25 tokens.")
        self.embedded += texts
        data = [{"index": n, "embedding": vector_of(text)} for n, text in enumerate(texts)]
        usage = dict.fromkeys(["prompt_tokens", "total_tokens"], len(" ".join(texts).split()))
        return 200, {}, json.dumps({"data": data[::-1], "usage": usage})


def _refusal(message):
    return 400, {}, json.dumps({"error": {"message": message}})
