"""`ChatServer` for each of the three protocols.

with SERVERS["messages"]() as server:
    telo.declare(server.declaration("M"))
    server.reply("Nine.", reasoning="Count them.")  # the reasoning is signed with SIGNATURE
"""

import json

from tests.support.chat_server import ChatServer

SIGNATURE = "c2lnbmVk"


def event(kind, **members):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **members})}\n\n"


def declaration(api, name, url, **fields):
    kind = "AiAnthropic.AnthropicModel" if api == "messages" else "AiOpenai.OpenaiModel"
    fields = {"model": "m", "maxRetries": 0, **({"baseUrl": url} if url else {}), **fields}
    fields |= {} if api == "messages" else {"api": api}
    return json.dumps({"kind": kind, "metadata": {"name": name}, **fields})


class CompletionsServer(ChatServer):
    api = "chat"

    def declaration(self, name, **fields):
        return declaration(self.api, name, self.url, **fields)

    @property
    def sent(self):
        return self.requests[-1].body


class _ItemServer(CompletionsServer):
    """`finish` is "length", or a reason in the protocol's own words."""

    def reply(self, *steps, reasoning="", tool_calls=(), finish=None, usage=(6, 3)):
        if isinstance(usage, tuple):
            usage = {"input_tokens": usage[0], "output_tokens": usage[1]}
        calls = [(n, a if isinstance(a, str) else json.dumps(a)) for n, a in tool_calls]
        text = "".join(step for step in steps if isinstance(step, str))
        whole = self.whole(text, reasoning, calls, finish) | {"usage": usage}

        def respond(request):
            if request.body["stream"]:
                return 200, {"Content-Type": "text/event-stream"}, self.events(whole, steps, calls)
            pauses = [step for step in steps if not isinstance(step, str)]
            return 200, {"Content-Type": "application/json"}, [*pauses, json.dumps(whole)]

        self._script.append(respond)

    def _respond(self, request):
        if not self._script:
            self.reply("Hello", " there.")
        return super()._respond(request)


class ResponsesServer(_ItemServer):
    api = "responses"

    @staticmethod
    def whole(text, reasoning, calls, finish):
        items = []
        if reasoning:
            summary = [{"type": "summary_text", "text": reasoning}]
            signed = {"id": "rs_1", "encrypted_content": SIGNATURE}
            items.append({"type": "reasoning", **signed, "summary": summary})
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            items.append({"type": "message", "id": "m_1", "role": "assistant", "content": content})
        for n, (name, arguments) in enumerate(calls):
            ids = {"id": f"fc_{n}", "call_id": f"call_{n}"}
            items.append({"type": "function_call", **ids, "name": name, "arguments": arguments})
        reason = "max_output_tokens" if finish == "length" else finish
        status = "incomplete" if finish else "completed"
        details = finish and {"reason": reason}
        return {"output": items, "status": status, "incomplete_details": details, "error": None}

    @staticmethod
    def events(whole, steps, calls):
        yield event("response.created", response={"status": "in_progress", "output": []})
        for index, item in enumerate(whole["output"]):
            at = {"output_index": index}
            yield event("response.output_item.added", item={"type": item["type"]}, **at)
            if item["type"] == "reasoning":
                thought = item["summary"][0]["text"]
                yield event("response.reasoning_summary_text.delta", delta=thought, **at)
            elif item["type"] == "function_call":
                yield event("response.function_call_arguments.delta", delta=item["arguments"], **at)
            else:
                for step in steps:
                    is_text = isinstance(step, str)
                    yield event("response.output_text.delta", delta=step, **at) if is_text else step
            yield event("response.output_item.done", item=item, **at)
        yield event(f"response.{whole['status']}", response=whole)


class MessagesServer(_ItemServer):
    api = "messages"

    @staticmethod
    def whole(text, reasoning, calls, finish):
        blocks = []
        if reasoning:
            blocks.append({"type": "thinking", "thinking": reasoning, "signature": SIGNATURE})
        if text:
            blocks.append({"type": "text", "text": text})
        for n, (name, arguments) in enumerate(calls):
            # Input that was cut is repaired into an object.
            given = json.loads(arguments) if arguments.endswith("}") else {}
            blocks.append({"type": "tool_use", "id": f"call_{n}", "name": name, "input": given})
        reason = "max_tokens" if finish == "length" else finish
        reason = reason or ("tool_use" if calls else "end_turn")
        return {"type": "message", "role": "assistant", "content": blocks, "stop_reason": reason}

    @staticmethod
    def events(whole, steps, calls):
        usage = whole["usage"]
        yield event("message_start", message={"usage": usage and usage | {"output_tokens": 1}})
        yield event("ping")
        written = (arguments for _, arguments in calls)
        for index, block in enumerate(whole["content"]):
            if block["type"] == "thinking":
                blank = {"thinking": "", "signature": ""}
                deltas = [{"type": f"{name}_delta", name: block[name]} for name in blank]
            elif block["type"] == "tool_use":
                blank, text = {"input": {}}, next(written)
                halves = (text[:3], text[3:])
                deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves]
            else:
                blank = {"text": ""}
                deltas = [{"type": "text_delta", "text": s} if type(s) is str else s for s in steps]
            yield event("content_block_start", index=index, content_block=block | blank)
            for delta in deltas:
                is_delta = isinstance(delta, dict)
                yield event("content_block_delta", index=index, delta=delta) if is_delta else delta
            yield event("content_block_stop", index=index)
        counts = usage and {"output_tokens": usage["output_tokens"], "input_tokens": None}
        yield event("message_delta", delta={"stop_reason": whole["stop_reason"]}, usage=counts)
        yield event("message_stop")


SERVERS = {server.api: server for server in (CompletionsServer, ResponsesServer, MessagesServer)}
