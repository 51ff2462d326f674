"""One question to a model, a text kind or an agent."""

import warnings
from contextlib import aclosing
from functools import partial

from telo_jupyter.api.streams import StreamIterator
from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.ai.chat.question import continuing
from telo_jupyter.modules.ai.chat.resource import ChatResource, with_error_part
from telo_jupyter.modules.ai.content.prompts import PromptReader
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.plugin import Json, Resource, Stream
from telo_jupyter.plugin.calls import Parts
from telo_jupyter.plugin.secrets import mask_values, maskable
from telo_jupyter.runtime.execute import bridge


class ChatRun:
    """Its result is at hand while it fills in, and after an interrupt or a failure."""

    def __init__(self, resource: Resource, inputs: Json) -> None:
        self._resource = as_chat_resource(resource)
        self._inputs = chat_inputs(inputs, prompt_reader(resource))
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
        request = bridge.run(self._resource.chat).preview(self._inputs)
        return dict(mask_values(request, maskable(self._resource.instance.protected())))

    async def answer(self, streaming: bool = False) -> Result:
        return await self._resource.answer(self._inputs, await self._begin(), streaming)

    async def parts(self) -> Parts:
        try:
            result, chat = await self._begin(), await self._resource.chat()
            conversation = chat.converse(self._inputs, result, streaming=True)
            async with aclosing(with_error_part(conversation, result)) as parts:
                async for part in parts:
                    self.failure = result.error
                    yield part
        except TeloError as error:
            self.failure = error
            raise

    async def _begin(self) -> Result:
        if self.result is None:
            self.result = await self._resource.new_result()
        return self.result


class ChatStream(StreamIterator):
    def __init__(self, run: ChatRun, application: object) -> None:
        super().__init__(Stream(run.parts()), application)
        self._run = run

    @property
    def result(self) -> Result | None:
        return self._run.result


def as_chat_resource(resource: Resource) -> ChatResource:
    if not isinstance(resource, ChatResource):
        message = f"{resource.label} is not a model, an Ai.Text, an Ai.TextStream or an agent."
        raise InvokeError("ERR_INVALID_REFERENCE", message)
    return resource


def prompt_reader(resource: Resource) -> PromptReader:
    def warn(message: str) -> None:
        # With no registry, a warning is shown again when its cell is run again.
        warnings.warn_explicit(message, UserWarning, f"<{resource.name}>", 0)

    return PromptReader(resource.instance.protected, warn)


def chat_inputs(inputs: Json, reader: PromptReader) -> Json:
    """In Python, `None` is how an optional argument is left out."""
    given = {key: value for key, value in inputs.items() if value is not None}
    for name in given.keys() & {"prompt", "system"}:
        given[name] = reader.prompt(given[name])
    return continuing(given.pop("after"), given) if "after" in given else given
