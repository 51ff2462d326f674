"""The columns that say how sure a model was of an answer, which model gave it, and from what."""

from telo_jupyter.api.batch.results import ANSWERED_BY, SOURCES, Outcome
from telo_jupyter.api.batch.rows import Columns
from telo_jupyter.modules.ai.chat.confidence import as_scores, choice_fields
from telo_jupyter.modules.ai.chat.conversation import Chat
from telo_jupyter.modules.ai.chat.question import Question
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.modules.ai.sources.passages import title
from telo_jupyter.plugin import Json


def confidence_column(field: str | None) -> str:
    return "confidence" if field is None else f"{field}_confidence"


class ProvenanceColumns:
    """They are known before any row has run, as Dask requires."""

    def __init__(self, chat: Chat, question: Question) -> None:
        self._answer_type = answer_type = question.answer_type
        self._choices: dict[str | None, str | None] = {}
        #: By the name of each, the column whose confidence it gives.
        self.confidences: dict[str, str] = {}
        if answer_type and question.wants_confidence:
            self._choices = choice_fields(answer_type)
            for name in self._choices.values():
                is_a_column = name in answer_type.fields
                self.confidences[confidence_column(name)] = str(name) if is_a_column else "value"
        self.types: dict[str, type] = dict.fromkeys(self.confidences, float)
        if chat.model.is_a("ai#Fallback"):
            self.types[ANSWERED_BY] = str
        if chat.retriever or (chat.agent and chat.agent.tools.find_passages):
            self.types[SOURCES] = str
        self.columns = list(self.types)

    def take(self, result: Result, outcome: Outcome) -> None:
        if ANSWERED_BY in self.types:
            outcome.answered_by = result.model
        if result.sources:
            numbered = enumerate(result.sources, 1)
            outcome.sources = "; ".join(f"[{number}] {title(each)}" for number, each in numbered)
        if self.confidences:
            given = result.confidence
            by_field = given if isinstance(given, dict) else {None: given}
            outcome.confidence = {confidence_column(name): each for name, each in by_field.items()}

    def cells(self, outcomes: list[Outcome]) -> Columns:
        return {
            name: [
                each.sources if name == SOURCES else each.provenance.get(name) for each in outcomes
            ]
            for name in self.columns
        }

    def as_reply(self, outcome: Outcome) -> Json:
        """The members of a reply that would lead to this row's provenance, for a recording."""
        answerer = {"answeredBy": outcome.answered_by} if outcome.answered_by else {}
        return answerer | ({"probabilities": self._scores(outcome)} if self.confidences else {})

    def _scores(self, outcome: Outcome) -> list[Json]:
        assert self._answer_type
        cells = outcome.provenance
        found = {field: cells.get(confidence_column(name)) for field, name in self._choices.items()}
        return as_scores(found, outcome.text or "", self._answer_type.schema)
