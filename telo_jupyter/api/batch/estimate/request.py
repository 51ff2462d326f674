"""The tokens of one request to a chat model, and of its answer."""

import base64
from typing import Any

from telo_jupyter.api.batch.estimate.range import Range
from telo_jupyter.api.batch.estimate.text import tokens_in
from telo_jupyter.modules.ai.chat.question import token_limit
from telo_jupyter.modules.ai.content.pdf import pages_of
from telo_jupyter.plugin import Json, compact_json
from telo_jupyter.plugin.schemas import referred

# What a chat template adds. The likely figures are Granite 4.0's.
_FOR_A_MESSAGE = Range(3, 5, 7)
_FOR_THE_ANSWER = Range(2, 3, 5)
_OWN_SYSTEM_TEXT = Range(0, 22, 30)
_HOW_TO_CALL_TOOLS = Range(10, 125, 500)
_IMAGE = Range(80, 1000, 2000)

# Guesses at what a model writes, where nothing says more.
_FREE_ANSWER = Range(2, 100, 500)
_TEXT_FIELD = Range(2, 20, 100)
_NUMBER_FIELD = Range(1, 2, 5)
_LIST_ITEMS = Range(0, 3, 10)
_FOR_A_FIELD = Range(1, 3, 5)
_DEEPEST = 8


def tokens_sent(request: Json, schema_text: str) -> Range:
    """`schema_text` is the request's schema as the model reads it."""
    messages = request["messages"]
    tokens = sum(map(_message, messages), _FOR_THE_ANSWER + tokens_in(schema_text))
    if not (messages and messages[0]["role"] == "system"):
        tokens += _FOR_A_MESSAGE if schema_text else _OWN_SYSTEM_TEXT
    if request.get("tools"):
        tokens += _HOW_TO_CALL_TOOLS + tokens_in(compact_json(request["tools"]))
    return tokens


def tokens_answered(schema: Json | None, options: Json) -> Range:
    """A guess from the schema's shape. It leaves out any reasoning."""
    guess = _FREE_ANSWER if schema is None else _value(schema, schema, 0) + Range(0, 2, 6)
    if (limit := token_limit(options)) is None:
        return guess
    high = limit if schema is None else min(guess.high, limit)
    return Range(min(guess.low, limit), min(guess.likely, limit), high)


def _message(message: Json) -> Range:
    content = message["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    calls = compact_json(message["toolCalls"]) if message.get("toolCalls") else ""
    return sum(map(_part, parts), _FOR_A_MESSAGE + tokens_in(calls))


def _part(part: Json) -> Range:
    if part["type"] == "text":
        return tokens_in(part["text"])
    if part["type"] == "image":
        return _IMAGE
    data = part["data"] if isinstance(part["data"], bytes) else base64.b64decode(part["data"])
    pages = pages_of(data, part["name"])
    # A vendor's own service also looks at each page.
    return tokens_in("\n".join(pages)) + Range(0, 0, _IMAGE.high) * len(pages)


def _value(node: Any, root: Json, depth: int) -> Range:
    if not isinstance(node, dict) or depth > _DEEPEST:
        return _TEXT_FIELD
    if "$ref" in node:
        return _value(referred(root, node["$ref"]), root, depth + 1)
    if choices := [node["const"]] if "const" in node else node.get("enum"):
        return _any_of([tokens_in(compact_json(choice)) for choice in choices])
    if branches := node.get("anyOf") or node.get("oneOf"):
        return _any_of([_value(branch, root, depth + 1) for branch in branches])
    if fields := node.get("properties"):
        names = sum((tokens_in(name) + _FOR_A_FIELD for name in fields), Range())
        return sum((_value(field, root, depth + 2) for field in fields.values()), names)
    if node.get("type") == "array":
        return _value(node.get("items"), root, depth + 2) * _LIST_ITEMS
    is_short = node.get("type") in ("number", "integer", "boolean", "null")
    return _NUMBER_FIELD if is_short else _TEXT_FIELD


def _any_of(ranges: list[Range]) -> Range:
    likely = sum(each.likely for each in ranges) / len(ranges)
    return Range(min(each.low for each in ranges), likely, max(each.high for each in ranges))
