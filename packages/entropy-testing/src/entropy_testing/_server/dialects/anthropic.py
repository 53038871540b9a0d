"""The Anthropic Messages API."""

import json

from ..script import Conversation, Fault, Json, Reply
from .base import Dialect, Events, args_object, call_id, paced, pieces

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    503: "overloaded_error",
    529: "overloaded_error",
}


class Anthropic(Dialect):
    name = "anthropic"

    def body(self, reply: Reply, request: Conversation) -> Json:
        blocks: list[Json] = [{"type": "text", "text": reply.text}] if reply.text or not reply.all_calls else []
        blocks += [
            {"type": "tool_use", "id": call_id("toolu", request, i), "name": call.name, "input": args_object(call)}
            for i, call in enumerate(reply.all_calls)
        ]
        body: Json = {
            "id": f"msg_{request.number}",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": blocks,
            "stop_reason": "tool_use" if reply.all_calls else "end_turn",
            "stop_sequence": None,
        }
        if usage := reply.usage:
            body["usage"] = {
                # Anthropic leaves cached tokens out of its input count.
                "input_tokens": usage.input - usage.cached,
                "cache_read_input_tokens": usage.cached,
                "cache_creation_input_tokens": 0,
                "output_tokens": usage.output,
            }
        return body

    def events(self, reply: Reply, request: Conversation) -> Events:
        body = self.body(reply, request)
        start: Json = body | {"content": [], "stop_reason": None}
        end: Json = {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"], "stop_sequence": None}}
        if reply.usage:
            start["usage"] = body["usage"] | {"output_tokens": 0}
            end["usage"] = {"output_tokens": reply.usage.output}
        yield {"type": "message_start", "message": start}
        for index, block in enumerate(body["content"]):
            if block["type"] == "text":
                empty = block | {"text": ""}
                deltas = [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
            else:
                empty = block | {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(json.dumps(block["input"]))]
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            yield from paced({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        yield end
        yield {"type": "message_stop"}

    def error(self, fault: Fault) -> Json:
        kind = _ERROR_TYPES.get(fault.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": fault.message}}
