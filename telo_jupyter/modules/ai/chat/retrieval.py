"""`context`: finding the passages that go with a question."""

from dataclasses import dataclass
from itertools import chain, zip_longest

from telo_jupyter.errors import InvokeError, counted
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.chat.question import Question
from telo_jupyter.modules.ai.content.values import Content, joined
from telo_jupyter.modules.ai.sources.passages import (
    HOW_TO_CITE,
    SearchOutput,
    fitting,
    listed,
    new_among,
)
from telo_jupyter.plugin import (
    Json,
    Resource,
    compact_json,
    map_texts,
    walk,
    well_formed,
)
from telo_jupyter.plugin.calls import nested_calls
from telo_jupyter.plugin.secrets import mask, maskable

#: It follows the system text. Next to the question, it makes a small model's answers worse.
_RULE = (
    "Answer the question in full sentences, from the passages. If they do not hold the answer, say "
    f"so. {HOW_TO_CITE}"
)
_RULE_FOR_DATA = "Answer from the numbered passages."
#: On the safe side for prose in any script. No tokenizer is asked, since a replay has none.
_BYTES_PER_TOKEN = 3
#: In tokens, for a model that states no `contextSize`. It is the default of a local one.
_USUAL_WINDOW = 8_192
_LEAST_USUAL_ROOM = 1_000
_TOKENS_OF_ANSWER = 1_024
_EARLIER_QUESTIONS = 2


@dataclass(frozen=True)
class Retriever:
    index: Resource
    max_passages: int
    #: So many of the conversation's first questions are a prompt's examples.
    examples: int = 0

    async def add_passages(
        self, question: Question, model_settings: Json, notices: list[str]
    ) -> list[Json]:
        """Puts them before the last question, in the requests of this run alone."""
        asked = [n for n, message in enumerate(question.messages) if message["role"] == "user"]
        texts = [_text_in(question.messages[n]["content"]) for n in asked]
        if not (texts and texts[-1]):
            message = f"The question has no text for which {self.index.name} could search."
            raise InvokeError("ERR_INVALID_INPUT", message)
        found = await self._search(texts[self.examples : -1], texts[-1])
        rule = _RULE_FOR_DATA if question.answer_type else _RULE
        question.instructions = f"{question.instructions}\n\n{rule}".lstrip()
        passages = fitting(found, _room(question, model_settings))
        if not found:
            notices.append(f"{self.index.name} found no passage for this question.")
        elif not passages:
            raise InvokeError(
                "ERR_CONTEXT_LENGTH",
                f"The model's context has no room left for a passage of {self.index.name}.\n"
                "Shorten the question, start a new conversation, or raise contextSize.",
            )
        elif passages != found:
            fit = counted(len(passages), "passage") if passages[0] == found[0] else "a part of one"
            notices.append(f"Of {counted(len(found), 'passage')}, the model had room for {fit}.")
        own = question.messages[asked[-1]]["content"]
        question.sent_as[asked[-1]] = joined([f"{listed(passages)}\n\nQuestion: ", own])
        return passages

    async def _search(self, earlier: list[str], last: str) -> list[Json]:
        """A follow-up may lean on earlier questions, or change the subject. Both are tried."""
        queries = [last]
        if earlier:
            queries.insert(0, "\n".join([*earlier[-_EARLIER_QUESTIONS:], last]))
        rankings = [await self._passages_for(query) for query in queries]
        in_turns = filter(None, chain.from_iterable(zip_longest(*rankings)))
        return new_among(in_turns)[: self.max_passages]

    async def _passages_for(self, query: str) -> list[Json]:
        with nested_calls():
            output = await self.index.invoke({"query": query, "topK": self.max_passages})
        shapes.check_output(SearchOutput, output, self.index.label, "its result as a context")
        secrets = maskable(self.index.instance.protected())
        return list(map_texts(output["passages"], lambda text: mask(well_formed(text), secrets)))


def _room(question: Question, model_settings: Json) -> int:
    """In bytes."""
    stated = [size for path, size in walk(model_settings) if path[-1:] == ("contextSize",)]
    window = min((size for size in stated if isinstance(size, int)), default=_USUAL_WINDOW)
    answer = min(_TOKENS_OF_ANSWER, window // 4)
    request = question.request(question.messages)
    texts = [_text_in(message["content"]) for message in request["messages"]]
    taken = compact_json([texts, request.get("tools"), request.get("schema")])
    whole = (window - answer) * _BYTES_PER_TOKEN
    room = whole - len(well_formed(taken).encode())
    # A conversation that has outgrown the usual window is with a model that has a larger one.
    return room if stated or room >= _LEAST_USUAL_ROOM else whole


def _text_in(content: Content) -> str:
    if isinstance(content, str):
        return content.strip()
    return "\n".join(part["text"] for part in content if part["type"] == "text").strip()
