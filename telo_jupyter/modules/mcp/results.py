"""A tool's result as a model reads it."""

import json
from typing import Any

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.content.values import text_part
from telo_jupyter.modules.mcp.contract import ERR_TOOL
from telo_jupyter.plugin import Json, compact_json, map_leaves

#: A model's server refuses a whole request over an image of another type.
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def raise_if_error(result: Json, caller: str, tool: str) -> None:
    if not result.get("isError"):
        return
    content = result.get("content", [])
    text = "\n".join(part["text"] for part in map(_part, content) if part["type"] == "text")
    if not text and result.get("structuredContent") is not None:
        text = compact_json(result["structuredContent"])
    message = f'{caller}: MCP tool "{tool}" returned an error. {text}'.strip()
    raise InvokeError(ERR_TOOL, message, {"content": content})


def content_for_model(result: Json) -> Any:
    """The structured value, or content parts. Text that only repeats the value is left out."""
    blocks, structured = result.get("content"), result.get("structuredContent")
    if structured is None or (blocks and structured == {}):
        return result if blocks is None else [_part(block) for block in blocks]
    others = [block for block in blocks or [] if not _repeats(block, structured)]
    if not others:
        return structured
    # Some servers repeat a picture's bytes in the structured value, where they would be text.
    payloads = [payload for block in others if (payload := _payload(block))]
    brief = map_leaves(structured, lambda leaf: "[attached]" if leaf in payloads else leaf)
    # The words come first, so that a cut takes the end of the data and not them.
    words = [text_part(f"{block['text']}\n") for block in others if block["type"] == "text"]
    attached = [_part(block) for block in others if block["type"] != "text"]
    return [*words, text_part(compact_json(brief)), *attached]


def _repeats(block: Json, structured: Any) -> bool:
    if block["type"] != "text":
        return False
    text, forms = block.get("text", ""), [structured]
    # Servers wrap a value that is no object in one, and write each item of a list as a block.
    if isinstance(structured, dict) and len(structured) == 1:
        forms += structured.values()
    if isinstance(forms[-1], list):
        forms += forms[-1]
    try:
        return not text.strip() or text in forms or json.loads(text) in forms
    except (ValueError, RecursionError):
        return False


def _part(block: Json) -> Json:
    inner = block.get("resource", block)
    media_type, payload = inner.get("mimeType"), _payload(block)
    if block["type"] == "text":
        return text_part(block.get("text", ""))
    if payload and media_type in _IMAGE_TYPES:
        return {"type": "image", "data": payload, "mediaType": media_type}
    facts = [inner.get(key) for key in ("uri", "name", "description", "mimeType")]
    heading = f"{block['type']}: {', '.join(str(fact) for fact in facts if fact)}"
    if "text" in inner:
        return text_part(f"[{heading}]\n{inner['text']}")
    if payload:
        return text_part(f"[{heading}. Its data is left out, as a model cannot be given it.]")
    return text_part(f"[{heading}]" if any(facts) else compact_json(block))


def _payload(block: Json) -> Any:
    return block.get("data") or block.get("resource", {}).get("blob")
