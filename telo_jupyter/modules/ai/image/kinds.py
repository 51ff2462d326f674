"""`Ai.ImageModel`, the contract, and `Ai.Image`: such a model with an intent and options."""

from contextlib import aclosing
from functools import partial
from typing import Annotated

from pydantic import Field

from telo_jupyter.errors import InvokeError, did_you_mean
from telo_jupyter.modules.ai.content.pictures import Picture, Pictures
from telo_jupyter.modules.ai.image.call import ImageCall
from telo_jupyter.modules.ai.image.request import checked, with_image_bytes
from telo_jupyter.plugin import Config, Context, Json, Kind, Map, Mistakes, RefersTo, Resource


class ImageResource(Resource):
    """Its `invoke` gives `Pictures`."""


class ImageModel(ImageResource):
    async def invoke(self, inputs: Json) -> Pictures:
        request = checked(with_image_bytes(inputs), self.label)
        call = ImageCall(self.instance, await self.instance.settings(), request)
        async with aclosing(self.instance.send(call)) as parts:
            [reply] = [part async for part in parts]
        result = Pictures(reply, images=[Picture(image) for image in reply["images"]])
        result.model = call.model
        # A replay is free, and must save the same output as the run that recorded it.
        result.charges = None if self.instance.is_recording else call.totals.charges
        return result


class ImageConfig(Config):
    model: Annotated[ImageModel, RefersTo("ai#ImageModel")] = Field(
        description="The model that draws."
    )
    intent: str | None = Field(
        None,
        description="What to do with a call's images, such as `edit`, `inpaint` or `variation`. "
        "Without it, a new picture is drawn.",
    )
    options: Json = Field({}, description="Laid over the model's options, and under a call's.")


class Image:
    def __init__(self, config: ImageConfig, context: Context) -> None:
        self._config = config
        self._context = context

    async def invoke(self, inputs: Json) -> Pictures:
        config = self._config
        if inputs.get("intent", config.intent) != config.intent:
            message = f"{self._context.label} takes its intent from its field, not from a call."
            raise InvokeError("ERR_INVALID_INPUT", message)
        if inputs.keys() & {"images", "mask"}:
            # A figure belongs to the thread that made it.
            inputs = await self._context.on_caller(partial(with_image_bytes, inputs))
        request = checked(inputs | {"intent": config.intent}, self._context.label)
        options = config.options | request.get("options", {})
        return await config.model.invoke(request | {"options": options})

    async def input_schema(self) -> Json:
        prompt = {"type": "string", "description": "What the picture is to show."}
        if self._config.intent:
            properties = {"prompt": prompt, "images": {}, "mask": {}}
            return {"type": "object", "properties": properties, "required": ["images"]}
        return {"type": "object", "properties": {"prompt": prompt}, "required": ["prompt"]}


def _check_intent(fields: Map, definitions: Json, mistakes: Mistakes) -> None:
    intent, offered = fields.get("intent"), definitions.get("Intent", {}).get("enum", [])
    if isinstance(intent, str) and intent not in offered:
        hint = did_you_mean(intent, offered) or f" It has {', '.join(offered) or 'none'}."
        message = f"This model has no intent '{intent}'.{hint}"
        mistakes.add("SCHEMA_VIOLATION", message, fields.value_at["intent"])


IMAGE_MODEL = Kind(
    "ImageModel",
    "A model that makes pictures. Providers extend it.",
    capability="Telo.Provider",
    resource=ImageModel,
    example="AiOpenai.OpenaiImageModel",
    former_capability="Telo.Invocable",
)
IMAGE = Kind(
    "Image",
    "Draws a picture from a prompt, or edits pictures.",
    Image,
    ImageConfig,
    "Telo.Invocable",
    resource=ImageResource,
    check_referred=_check_intent,
)
