"""A call for one item, such as a text to embed, of a service that takes many in a request."""

from collections.abc import Sequence

from telo_jupyter.plugin.calls import Call
from telo_jupyter.plugin.calls.usage import Usage
from telo_jupyter.plugin.resources import Instance
from telo_jupyter.plugin.values import Json


class ItemCall(Call):
    """It is recorded and cached by itself. Those that must be paid for share requests.

    The first call of a request stands for it: its `send` asks for all of `items` in one part, and
    it alone is retried, limited and counted. The answer must depend on nothing but the request.
    """

    has_one_answer = True

    def __init__(
        self, instance: Instance, settings: Json, request: Json, per_request: int, is_alone: bool
    ) -> None:
        super().__init__(instance, settings, request)
        self.per_request = per_request
        #: Whether its caller makes no other just now. If so, it waits for none outside a batch.
        self.is_alone = is_alone
        # The layer fills in the rest.
        self.items: Sequence[ItemCall] = ()
        self.request_usage: Usage | None = None

    def shared_part(self) -> Json:
        """What the calls of one request must have in common."""
        raise NotImplementedError

    def replies(self, whole: Json) -> list[Json]:
        """From what `send` gave, a reply for each of `items`, with its share of the usage."""
        raise NotImplementedError

    def usage(self, last: Json) -> Usage:
        return self.request_usage or super().usage(last)
