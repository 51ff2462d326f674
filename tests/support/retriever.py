"""A retriever named `Handbook`, which ranks its passages by the words that they share."""

import re
from types import SimpleNamespace

LEAVE = {
    "text": "Staff get 25 days of leave.",
    "source": "handbook.pdf",
    "page": 3,
    "metadata": {"heading": "Leave"},
}
PART_TIME = {"text": "Part-timers get leave by their hours.", "source": "hours.md"}
WIFI = {"text": "The wifi password hangs in the kitchen.", "source": "office.md"}


def retriever(telo, *passages):
    state = SimpleNamespace(passages=list(passages or (LEAVE, PART_TIME, WIFI)), queries=[])

    def words(text):
        return set(re.findall(r"[\w-]{4,}", text.lower()))

    async def search(query: str, topK: int) -> dict:
        state.queries.append(query)
        scored = [p | {"score": len(words(p["text"]) & words(query))} for p in state.passages]
        ranked = sorted((p for p in scored if p["score"]), key=lambda p: -p["score"])
        return {"passages": ranked[:topK]}

    telo.runtime.namespace["search"] = search
    telo.declare("kind: Python.Function\nmetadata: {name: Handbook}\nfunction: search")
    return state
