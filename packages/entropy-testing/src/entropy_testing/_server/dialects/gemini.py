"""The Gemini API's generateContent."""

from ..script import Conversation, Fault, Json, Reply
from .base import Dialect, Events, args_object, paced, pieces

_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


class Gemini(Dialect):
    name = "gemini"

    def body(self, reply: Reply, request: Conversation) -> Json:
        text = [{"text": reply.text}] if reply.text or not reply.all_calls else []
        return _last([*text, *_calls(reply)], reply, request)

    def events(self, reply: Reply, request: Conversation) -> Events:
        frames: list[list[Json]] = [[{"text": piece}] for piece in pieces(reply.text)]
        if calls := _calls(reply):
            frames.append(calls)
        *first, last = frames or [[{"text": ""}]]
        yield from paced(_frame(parts, request) for parts in first)
        yield _last(last, reply, request)

    def error(self, fault: Fault) -> Json:
        status = _STATUSES.get(fault.status, "INTERNAL")
        return {"error": {"code": fault.status, "status": status, "message": fault.message}}


def _calls(reply: Reply) -> list[Json]:
    return [{"functionCall": {"name": call.name, "args": args_object(call)}} for call in reply.all_calls]


def _frame(parts: list[Json], request: Conversation) -> Json:
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
    return {"modelVersion": request.model, "responseId": f"resp_{request.number}", "candidates": [candidate]}


def _last(parts: list[Json], reply: Reply, request: Conversation) -> Json:
    frame = _frame(parts, request)
    frame["candidates"][0]["finishReason"] = "STOP"
    if usage := reply.usage:
        frame["usageMetadata"] = {
            "promptTokenCount": usage.input,
            "candidatesTokenCount": usage.output,
            "totalTokenCount": usage.input + usage.output,
        } | ({"cachedContentTokenCount": usage.cached} if usage.cached else {})
    return frame
