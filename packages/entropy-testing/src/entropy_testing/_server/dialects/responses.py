"""The OpenAI Responses API."""

from itertools import count

from ..script import Conversation, Fault, Json, Reply, Usage
from .base import Dialect, Events, args_text, call_id, paced, pieces


class Responses(Dialect):
    name = "responses"

    def body(self, reply: Reply, request: Conversation) -> Json:
        items: list[Json] = []
        if reply.text or not reply.all_calls:
            part = {"type": "output_text", "text": reply.text, "annotations": []}
            items.append({"id": f"msg_{request.number}", "type": "message", "role": "assistant", "content": [part]})
        for index, call in enumerate(reply.all_calls):
            ids = {"id": call_id("fc", request, index), "call_id": call_id("call", request, index)}
            items.append(ids | {"type": "function_call", "name": call.name, "arguments": args_text(call)})
        return {
            "id": f"resp_{request.number}",
            "object": "response",
            "created_at": 1,
            "model": request.model,
            "status": "completed",
            "output": [item | {"status": "completed"} for item in items],
            "usage": _usage(reply.usage) if reply.usage else None,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }

    def error_event(self, fault: Fault) -> Json:
        named = {429: "rate_limit_exceeded", 503: "server_is_overloaded", 529: "server_is_overloaded"}
        code = named.get(fault.status, "server_error" if fault.status >= 500 else "invalid_prompt")
        return {"type": "error", "sequence_number": 0, "error": {"type": code, "code": code, "message": fault.message}}

    def events(self, reply: Reply, request: Conversation) -> Events:
        numbers = count()
        for event in _events(self.body(reply, request)):
            yield event and event | {"type": f"response.{event['type']}", "sequence_number": next(numbers)}


def _events(body: Json) -> Events:
    yield {"type": "created", "response": body | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(body["output"]):
        at = {"item_id": item["id"], "output_index": index}
        empty: Json = {"content": []} if item["type"] == "message" else {"arguments": ""}
        yield {"type": "output_item.added", "output_index": index, "item": item | empty | {"status": "in_progress"}}
        yield from _text_events(item, at) if item["type"] == "message" else _call_events(item, at)
        yield {"type": "output_item.done", "output_index": index, "item": item}
    yield {"type": "completed", "response": body}


def _text_events(item: Json, at: Json) -> Events:
    part, at = item["content"][0], at | {"content_index": 0}
    yield at | {"type": "content_part.added", "part": part | {"text": ""}}
    yield from paced(at | {"type": "output_text.delta", "delta": p, "logprobs": []} for p in pieces(part["text"]))
    yield at | {"type": "output_text.done", "text": part["text"], "logprobs": []}
    yield at | {"type": "content_part.done", "part": part}


def _call_events(item: Json, at: Json) -> Events:
    yield from paced(at | {"type": "function_call_arguments.delta", "delta": p} for p in pieces(item["arguments"]))
    yield at | {"type": "function_call_arguments.done", "name": item["name"], "arguments": item["arguments"]}


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input,
        "output_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
