"""`AiOpenai.OpenaiImageModel`: any server that has OpenAI's `/images` routes."""

from __future__ import annotations

import base64
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import Field

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.content.images import media_type_of
from telo_jupyter.modules.ai.content.pictures import SUFFIXES
from telo_jupyter.modules.ai.image.kinds import IMAGE_MODEL
from telo_jupyter.modules.hosted.config import HostedConfig
from telo_jupyter.modules.hosted.model import HostedController
from telo_jupyter.modules.hosted.options import snake_case
from telo_jupyter.modules.hosted.service import Service
from telo_jupyter.modules.hosted.tolerant import as_count, as_map, as_maps, as_text
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.failures import ERR_PROVIDER, Failure
from telo_jupyter.modules.openai.model import OPENAI
from telo_jupyter.plugin import Context, Json, Kind, compact_json, well_formed
from telo_jupyter.plugin.calls import current_call

if TYPE_CHECKING:
    from telo_jupyter.modules.hosted.transport.http import Form

#: By intent: the route, and the inputs that it needs.
_ROUTES = {
    None: ("/images/generations", ("prompt",)),
    "edit": ("/images/edits", ("prompt",)),
    "inpaint": ("/images/edits", ("prompt", "mask")),
    "variation": ("/images/variations", ()),
}
_INTENTS = [intent for intent in _ROUTES if intent]
_REFUSALS = {"moderation_blocked", "content_policy_violation", "content_filter", "contentFilter"}


class OpenaiImageConfig(HostedConfig):
    options: Json = Field(
        {}, repr=False, description="Defaults for each request, such as `size`, `quality` and `n`."
    )


class OpenaiImageModel(HostedController[Service]):
    def __init__(self, config: OpenaiImageConfig, context: Context) -> None:
        vendor = replace(OPENAI, model_names="gpt-image-|chatgpt-image-")
        super().__init__(config, context, vendor, Service)

    async def invoke(self, request: Json) -> Json:
        path, members = self._path(request), self._members(request)
        service = self._client or await self._start()
        with service.explaining():
            try:
                reply = await service.ask(
                    path, _form(members, request) if "images" in request else members
                )
            except Failure as failure:
                if _REFUSALS.isdisjoint(failure.labels):
                    raise
                reason = self._context.redact(failure.quote)
                return {"images": [], "finishReason": "content-filter", "text": reason}
            return await _result(reply, members, service.endpoint)

    def _path(self, request: Json) -> str:
        intent = request.get("intent")
        if intent not in _ROUTES:
            raise self._invalid(f"has no intent '{intent}'. It has {', '.join(_INTENTS)}")
        path, needs = _ROUTES[intent]
        if lacking := [name for name in needs if name not in request]:
            raise self._invalid(f"needs a {lacking[0]} to {intent}")
        if intent == "variation" and (
            len(request["images"]) > 1 or request.keys() & {"prompt", "mask"}
        ):
            raise self._invalid("makes a variation of one picture, with no prompt and no mask")
        return path

    def _members(self, request: Json) -> Json:
        model = self._config.model
        # Without it DALL·E gives an address, and with it the later models refuse the request.
        members: Json = {"response_format": "b64_json"} if model.startswith("dall-e-") else {}
        for layer in (self._config.options, request.get("options", {})):
            members |= {snake_case(name): value for name, value in layer.items()}
        if members.get("stream"):
            raise self._invalid("gives whole pictures, so leave out the option 'stream'")
        members |= {"model": model, "prompt": request.get("prompt")}
        return {name: value for name, value in members.items() if value is not None}

    def _invalid(self, fault: str) -> InvokeError:
        return InvokeError("ERR_INVALID_INPUT", f"{self._context.label} {fault}.")


def _form(members: Json, request: Json) -> Form:
    form: Form = [
        (name, well_formed(value if isinstance(value, str) else compact_json(value)))
        for name, value in members.items()
    ]
    name = "image[]" if len(request["images"]) > 1 else "image"
    files = [(name, image) for image in request["images"]]
    files += [("mask", request["mask"])] if "mask" in request else []
    for number, (name, image) in enumerate(files):
        suffix = SUFFIXES.get(image["mediaType"], ("",))[0]
        form.append((name, (f"{number}{suffix}", image["data"], image["mediaType"])))
    return form


async def _result(reply: Json, members: Json, endpoint: Endpoint) -> Json:
    items, usage = as_maps(reply.get("data")), _usage(as_map(reply.get("usage")))
    size = re.fullmatch(r"(\d{1,5})x(\d{1,5})", as_text(reply.get("size") or members.get("size")))
    sides = {"width": int(size[1]), "height": int(size[2])} if size else {}
    if not items:
        raise Failure.unreadable(reply)
    try:
        images = [await _image(item, endpoint) | sides for item in items]
    except Failure:
        if call := current_call.get():  # It is paid for all the same.
            call.unreported.append(call.usage({"usage": usage}))
        raise
    return {"images": images, "finishReason": "stop", **({"usage": usage} if usage else {})}


async def _image(item: Json, endpoint: Endpoint) -> Json:
    encoded, url = as_text(item.get("b64_json")), as_text(item.get("url"))
    if url and not encoded and not url.startswith("data:"):
        from telo_jupyter.modules.hosted.transport.download import download

        data = await download(url, endpoint)
    else:
        try:
            data = base64.b64decode((encoded or url).rpartition(",")[2])
        except ValueError:
            data = b""
    if not (media_type := media_type_of(data)):
        raise Failure(
            ERR_PROVIDER, "{server} sent something that is no PNG, JPEG, WebP or GIF file"
        )
    revised = as_text(item.get("revised_prompt"))
    details = {"details": {"revisedPrompt": revised}} if revised else {}
    return {"data": data, "mediaType": media_type, **details}


def _usage(reported: Json) -> Json:
    read, written = as_count(reported.get("input_tokens")), as_count(reported.get("output_tokens"))
    if read is None or written is None:
        return {}
    read_images = as_count(as_map(reported.get("input_tokens_details")).get("image_tokens")) or 0
    drawn = as_count(as_map(reported.get("output_tokens_details")).get("image_tokens"))
    if (call := current_call.get()) and call.pricing:
        image_tokens = read_images, written if drawn is None else drawn
        call.pricing = replace(call.pricing, image_tokens=image_tokens)
    details = {"inputTokens": read, "outputTokens": written}
    return {"unit": "tokens", "total": read + written, "details": details}


OPENAI_IMAGE_MODEL = Kind(
    "OpenaiImageModel",
    "An image model served by OpenAI, or by any server that speaks its protocol.",
    OpenaiImageModel,
    OpenaiImageConfig,
    extends=IMAGE_MODEL,
    definitions={"Intent": {"enum": _INTENTS}},
)
