"""A query's vector, and which stored vectors it may be compared with."""

from dataclasses import dataclass

from telo_jupyter.modules.docs.reading.documents import Section, digest_of
from telo_jupyter.modules.docs.reading.splitting import LONGEST, fitted
from telo_jupyter.modules.embedding.model import EmbeddingModel

_PROBE = "Which model is this?"


@dataclass(frozen=True)
class EmbeddedQuery:
    vector: list[float]
    #: A digest that is the same for vectors that can be compared.
    model: str


async def embed_query(query: str, model: EmbeddingModel, limit: int | None) -> EmbeddedQuery:
    """Of a query that is longer than a passage, the start."""
    parts = await fitted(Section(query.strip()[:LONGEST]), model, limit, "query")
    # A class in a cell can change unseen. Its vector for a fixed text shows whether it has.
    is_known = model.instance.has_fixed_code or (await model.identity())["version"]
    texts = [parts[0].text] if is_known else [parts[0].text, _PROBE]
    reply = await model.embed({"texts": texts, "intent": "query"})
    vector, *probes = reply["embeddings"]
    identity = digest_of(await model.identity(), len(vector), *map(_extremes, probes))
    return EmbeddedQuery(vector, identity)


def _extremes(vector: list[float]) -> list[tuple[int, float]]:
    """They tell models apart, and the noise in a vector's last digits seldom moves them."""
    return [(vector.index(each), round(each, 1)) for each in (min(vector), max(vector))]
