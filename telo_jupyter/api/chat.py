"""One question to a model, a text kind or an agent."""

from contextlib import aclosing
from functools import partial

from telo_jupyter.api.prices import require_prices
from telo_jupyter.api.streams import StreamIterator
from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.ai.chat.conversation import Chat
from telo_jupyter.modules.ai.chat.inputs import chat_inputs, prompt_reader
from telo_jupyter.modules.ai.chat.resource import ChatResource, with_error_part
from telo_jupyter.modules.ai.prompt.kind import PromptResource
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.modules.ai.tools.provider import ToolProvider
from telo_jupyter.plugin import Json, Resource, Stream
from telo_jupyter.plugin.calls import Parts
from telo_jupyter.plugin.calls.budget import Budget, spending
from telo_jupyter.plugin.secrets import mask_values, maskable
from telo_jupyter.runtime.execute import bridge


class ChatRun:
    """Its result is at hand while it fills in, and after an interrupt or a failure."""

    def __init__(self, resource: Resource, inputs: Json) -> None:
        self._resource = as_chat_resource(resource)
        inputs = dict(inputs)
        self._budget = Budget.of(inputs.pop("maxCost", None))
        # Only its template knows which of a prompt's keywords are the chat's own.
        is_prompt = isinstance(resource, PromptResource)
        self._inputs = inputs if is_prompt else chat_inputs(inputs, prompt_reader(resource))
        #: `None` until the run has begun.
        self.result: Result | None = None
        #: Why `parts` ended early, for a reader that does not pass errors on.
        self.failure: TeloError | None = None

    def begin(self) -> Result:
        """The empty result, for a view to open on. Nothing is sent."""
        return bridge.run(self._begin)

    def wait(self, *, streaming: bool) -> Result:
        return bridge.run(partial(self.answer, streaming))

    def preview(self) -> Json:
        inputs = bridge.run(partial(self._resource.filled, self._inputs))
        return masked_request(bridge.run(self._resource.chat), inputs)

    async def answer(self, streaming: bool = False) -> Result:
        with spending(self._budget):
            return await self._resource.answer(self._inputs, await self._begin(), streaming)

    async def parts(self) -> Parts:
        try:
            result, chat = await self._begin(), await self._resource.chat()
            inputs = await self._resource.filled(self._inputs)
            conversation = chat.converse(inputs, result, streaming=True)
            async with aclosing(with_error_part(conversation, result)) as parts:
                while (part := await self._next_of(parts)) is not None:
                    self.failure = result.error
                    yield part
        except TeloError as error:
            self.failure = error
            raise

    async def _next_of(self, parts: Parts) -> Json | None:
        """What the reader does between two parts does not count towards the budget."""
        with spending(self._budget):
            return await anext(parts, None)

    async def _begin(self) -> Result:
        if self.result is None:
            if self._budget:
                await require_prices(self._resource)
            self.result = await self._resource.new_result()
        return self.result


class ChatStream(StreamIterator):
    def __init__(self, run: ChatRun, application: object) -> None:
        super().__init__(Stream(run.parts()), application)
        self._run = run

    @property
    def result(self) -> Result | None:
        return self._run.result


def masked_request(chat: Chat, inputs: Json) -> Json:
    request = bridge.run(partial(chat.preview, inputs))
    return dict(mask_values(request, maskable(chat.model.protected())))


def as_chat_resource(resource: Resource) -> ChatResource:
    if not isinstance(resource, ChatResource):
        message = f"{resource.label} is not a model, an Ai.Text, an Ai.TextStream or an agent."
        if isinstance(resource, ToolProvider):
            ref = f"!ref {resource.name}"
            message += (
                f" Ask an Ai.Text that has context: {ref}"
                if resource.finds_passages
                else f" Ask an Ai.Agent that has toolProviders: [{{provider: {ref}}}]"
            )
        raise InvokeError("ERR_INVALID_REFERENCE", message)
    return resource
