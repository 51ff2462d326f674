"""`Ai.Model`: the contract, and the checked face that referrers see of any provider."""

from contextlib import aclosing
from functools import partial

from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.chat.call import ChatCall
from telo_jupyter.modules.ai.chat.conversation import Chat
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.modules.ai.parts import reply_of
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.plugin import Controller, Json, Kind, compact_json
from telo_jupyter.plugin.calls import Parts, model_name


class Model(ChatResource):
    async def invoke(self, inputs: Json) -> Json:
        async with aclosing(await self._send(inputs, streaming=False)) as parts:
            return reply_of([part async for part in parts])

    async def stream(self, inputs: Json) -> Parts:
        async with aclosing(await self._send(inputs, streaming=True)) as parts:
            async for part in parts:
                yield part

    async def snapshot(self) -> Json:
        if await self.instance.has(Controller.snapshot):
            snapshot = await super().snapshot()
            return {key: value for key, value in snapshot.items() if key != "apiKey"}
        settings = await self.settings()
        return {key: value for key, value in settings.items() if key != "kind"}

    async def settings(self) -> Json:
        """As its calls carry them, and a recording stores them."""
        return await self.instance.settings()

    async def new_result(self) -> Result:
        model = model_name(self.instance, await self.instance.settings())
        return Result(self.name, model, stable=self.instance.is_recording)

    async def chat(self) -> Chat:
        settings = await self.settings()
        heeds = partial(self.heeds_confidence, settings)
        return Chat(self.label, self.instance, settings, heeds, is_model=True)

    def heeds_confidence(self, settings: Json, request: Json) -> bool:
        """Whether `confidence` in this request would change the reply.

        If not, it is left out, and one stored answer serves with and without it.
        """
        return True

    def schema_as_read(self, settings: Json, request: Json) -> str:
        """About what the model is told of the request's schema, for an estimate of its tokens."""
        return f"Answer in JSON that fits this schema: {compact_json(request['schema'])}"

    async def _send(self, request: Json, streaming: bool) -> Parts:
        shapes.check_inputs(shapes.Request, request, self.label)
        settings = await self.settings()
        return self.instance.send(ChatCall(self.instance, settings, request, streaming))


MODEL = Kind(
    "Model",
    "A language model. Providers extend it.",
    capability="Telo.Provider",
    resource=Model,
    example="Local.Model",
    former_capability="Telo.Invocable",
)
