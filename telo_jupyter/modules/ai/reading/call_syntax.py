"""The forms in which models write a tool call, where no server turned it into one."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from telo_jupyter.modules.ai.reading.loose_json import as_strict_json, end_of_brackets
from telo_jupyter.modules.ai.reading.thinking import ends_in_code
from telo_jupyter.plugin import Json

#: What opens one call or several, and what closes it.
MARKERS = {
    "<tool_call>": "</tool_call>",
    "<tool_calls>": "</tool_calls>",
    "<TOOLCALL>": "</TOOLCALL>",
    "<function_call>": "</function_call>",
    "<function_calls>": "</function_calls>",
    "<function=": "</function>",
    "<invoke name=": "</invoke>",
    "[TOOL_CALLS]": "</s>",
    "[TOOL_REQUEST]": "[END_TOOL_REQUEST]",
    "<|python_tag|>": "<|eom_id|>",
    "<|tool_call|>": "<|/tool_call|>",
    "<|tool_call_start|>": "<|tool_call_end|>",
    "<|tool_calls_section_begin|>": "<|tool_calls_section_end|>",
    "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",
    "```tool_call": "```",
    "```tool_code": "```",
}
MARKER = re.compile("|".join(map(re.escape, MARKERS)))
_FENCE = re.compile(r"\A```\w*|```\Z")
_ARGUMENTS = ("arguments", "parameters", "args", "input")
_NAME_IN_JSON = re.compile(r"""name["']?\s*:\s*["']([^"'\n]+)""")
#: Special tokens, and the words between them that are not the tool's name.
_TOKENS = re.compile(r"(?:function)?<[|\uff5c][^<>]*>(?:functions\.)?|\[ARGS\]|```(?:json)?")
_NAME_THEN_JSON = re.compile(r"[\s,;]*([\w.-]+)(?::\d+)?>?\s*(?=\{)")
_XML_CALL = re.compile(r'<(?:function=|invoke name=)"?([\w.-]+)"?>')
_XML_ARGUMENT = re.compile(
    r'<(?:parameter(?:=| name=)"?|arg_key>)([^<>"]+)(?:"?>|</arg_key>\s*<arg_value>)'
    r"\n?(.*?)\n?</(?:parameter|arg_value)>",
    re.DOTALL,
)


class CallSyntax:
    def __init__(self, tools: list[Json]) -> None:
        # A model may have been given a name with its odd characters replaced.
        self._tools = {re.sub(r"[^A-Za-z0-9_-]", "_", tool["name"]): tool for tool in tools}
        self._tools |= {tool["name"]: tool for tool in tools}

    def split(self, text: str) -> tuple[str, list[Json]]:
        """`text` without the calls in it, and those calls."""
        bare = _FENCE.sub("", text.strip()).strip()
        calls = self._from_json(bare, is_marked=False) or self._from_python(bare)
        if calls and self._are_offered(calls):
            return "", calls
        prose, calls, kept_from, position = "", [], 0, 0
        while marker := MARKER.search(text, position):
            before, position = prose + text[kept_from : marker.start()], marker.end()
            if ends_in_code(before):
                continue
            body, end = _body(text, marker)
            found, after = self._from_body(body), text[end:].strip()
            is_last = not after or bool(MARKER.match(after))
            starts_a_line = not before.rpartition("\n")[2].strip()
            # Amid a sentence, or with a tool that is only an example, it is talk about calls.
            if self._are_offered(found):
                is_meant = starts_a_line or is_last
            else:
                is_meant = starts_a_line and is_last
            if found and is_meant:
                prose, calls, kept_from, position = before, calls + found, end, end
        return prose + text[kept_from:], calls

    def _are_offered(self, calls: list[Json]) -> bool:
        return all(call["name"] in self._tools for call in calls)

    def _from_body(self, body: str) -> list[Json]:
        _, *named = _XML_CALL.split(body)
        if named:
            return [self._from_xml(*each) for each in zip(named[::2], named[1::2], strict=True)]
        if plain := re.fullmatch(r"([\w.-]+)\s*(<arg_key>.*)?", body, re.DOTALL):
            is_a_call = plain[2] or plain[1] in self._tools
            return [self._from_xml(plain[1], plain[2] or "")] if is_a_call else []
        calls = self._from_json(body, is_marked=True) or self._from_python(body)
        if calls or (calls := self._from_names_and_json(_TOKENS.sub(" ", body))):
            return calls
        # It cannot be read, so it goes back to the model as a call that failed.
        if body.startswith(("{", "[")):
            name = _NAME_IN_JSON.search(body)
            return [self._call(name[1] if name else "unnamed", None, body)]
        first = re.match(r"([\w.-]+)[({\n]", body)
        return [self._call(first[1], None, body)] if first and first[1] in self._tools else []

    def _from_json(self, text: str, is_marked: bool) -> list[Json]:
        if not text.startswith(("{", "[")):
            return []
        # In brackets, one call reads like several with commas between them.
        value = _value(text) or _value(f"[{text}]")
        if isinstance(value, dict):
            value = value.get("tool_calls", [value])
        calls = []
        for item in value if isinstance(value, list) else []:
            if isinstance(item, dict) and isinstance(item.get("function"), dict):
                item = item["function"]
            if not isinstance(item, dict) or not isinstance(item.get("name"), str):
                return []
            given = [item[member] for member in _ARGUMENTS if member in item]
            has_more = item.keys() - {"name", "id", "type", *_ARGUMENTS}
            if (has_more and not given) or (not is_marked and (has_more or not given)):
                return []
            arguments = given[0] if given and given[0] is not None else {}
            if isinstance(arguments, str):
                arguments = _value(arguments)
            calls.append(self._call(item["name"], arguments, text))
        return calls

    def _from_names_and_json(self, text: str) -> list[Json]:
        calls, position = [], 0
        while named := _NAME_THEN_JSON.match(text, position):
            position = end_of_brackets(text, named.end()) or len(text)
            written = text[named.end() : position]
            calls.append(self._call(named[1], _value(written), written))
        return calls

    def _from_python(self, text: str) -> list[Json]:
        if not re.match(r"\[?\s*[\w.]+\(", text):
            return []
        calls = []
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            tree = ast.parse(text, mode="eval").body
            for node in tree.elts if isinstance(tree, ast.List) else [tree]:
                if not isinstance(node, ast.Call) or node.args:
                    return []
                given = {each.arg: ast.literal_eval(each.value) for each in node.keywords}
                calls.append(self._call(ast.unparse(node.func), _value(json.dumps(given)), text))
            return calls
        return []

    def _from_xml(self, name: str, text: str) -> Json:
        rest = re.sub("</(function|invoke)>", "", _XML_ARGUMENT.sub("", text)).strip()
        if rest:
            return self._call(name, _value(rest), text)
        fields = self._tools.get(name, {}).get("parameters", {}).get("properties", {})
        arguments = {}
        for key, written in _XML_ARGUMENT.findall(text):
            # Nothing is quoted in this form, so only the schema tells 12 from "12".
            field = fields.get(key) if isinstance(fields.get(key), dict) else {}
            is_text = any("string" in str(each.get("type")) for each in field.get("anyOf", [field]))
            strict = None if is_text else as_strict_json(written)
            arguments[key] = json.loads(strict) if strict else written
        return self._call(name, arguments, text)

    def _call(self, name: str, arguments: Any, written: str) -> Json:
        name = self._tools[name]["name"] if name in self._tools else name
        if isinstance(arguments, dict):
            return {"name": name, "arguments": arguments}
        return {"name": name, "invalidArguments": written}


def _body(text: str, marker: re.Match[str]) -> tuple[str, int]:
    """What a marker encloses, and where it ends. Some are closed only by the next."""
    ending = re.compile(f"{re.escape(MARKERS[marker[0]])}|(?={re.escape(marker[0])})|\\Z")
    position = marker.end()
    if opener := re.compile(r"\s*[{\[]").match(text, position):
        # An argument may hold the closing tag.
        position = end_of_brackets(text, opener.end() - 1) or position
    end = ending.search(text, position)
    assert end
    start = marker.start() if marker[0].endswith("=") else marker.end()
    return text[start : end.start()].strip(), end.end()


def _value(text: str) -> Any:
    return json.loads(as_strict_json(text) or "null")
