"""The kind `Ai.Fallback`: its fields, its controller, and the resource that others call."""

from contextlib import aclosing
from typing import Annotated

from pydantic import Field

from telo_jupyter.modules.ai.chat.call import ChatCall
from telo_jupyter.modules.ai.chat.model import MODEL, Model
from telo_jupyter.modules.ai.fallback.routing import Member, Router
from telo_jupyter.modules.ai.parts import reply_of
from telo_jupyter.plugin import Config, Context, Json, Kind, RefersTo, compact_json
from telo_jupyter.plugin.calls import Parts, identifying


class FallbackConfig(Config):
    models: list[Annotated[Model, RefersTo("ai#Model", named_by="model")]] = Field(
        min_length=1, description="The models, in the order in which they are asked."
    )
    min_confidence: float | None = Field(
        None,
        ge=0,
        le=1,
        description="A model that is less sure than this of a choice passes the question on. "
        "The last one's answer stands.",
    )


class FallbackResource(Model):
    async def settings(self) -> Json:
        return _without_access(await super().settings())


class Fallback:
    def __init__(self, config: FallbackConfig, context: Context) -> None:
        self._config = config
        self._label = context.label
        count = len(config.models)
        self._members = [Member(each, n == count) for n, each in enumerate(config.models, 1)]

    async def invoke(self, request: Json) -> Json:
        async with aclosing(self._route(request, streaming=False)) as parts:
            return reply_of([part async for part in parts])

    def stream(self, request: Json) -> Parts:
        return self._route(request, streaming=True)

    async def model_version(self) -> str:
        """With it, the cache keeps who answered a row, though an earlier model is back since."""
        routes = []
        for model in self._config.models:
            call = ChatCall(model.instance, await model.settings(), {}, streaming=False)
            version = await call.version()
            is_unknown = isinstance(model, FallbackResource) and not version
            if is_unknown or not model.instance.has_fixed_code:
                return ""
            routes.append([await call.address(), version, call.settings.get("headers")])
        return compact_json(routes)

    def _route(self, request: Json, streaming: bool) -> Parts:
        router = Router(self._label, request, self._config.min_confidence, streaming)
        return router.parts(self._members)


def _without_access(settings: Json) -> Json:
    """How its models are reached is no part of a request, and their headers may be secret."""
    if settings["kind"] != "Ai.Fallback":
        return settings
    return {**settings, "models": [_without_access(identifying(m)) for m in settings["models"]]}


FALLBACK = Kind(
    "Fallback",
    "A model that asks the next of its models when one fails, or is not sure enough.",
    Fallback,
    FallbackConfig,
    extends=MODEL,
    resource=FallbackResource,
)
