"""OpenAI chat completions."""

from ..script import Conversation, Json, Reply, Usage
from .base import Dialect, Events, args_text, call_id, paced, pieces


class Chat(Dialect):
    name = "chat"
    stream_end = "data: [DONE]\n\n"

    def body(self, reply: Reply, request: Conversation) -> Json:
        message: Json = {"role": "assistant", "content": reply.text}
        if calls := _calls(reply, request):
            message |= {"content": reply.text or None, "tool_calls": calls}
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply)}
        return _head(request, "chat.completion") | {"choices": [choice]} | _usage(reply.usage)

    def events(self, reply: Reply, request: Conversation) -> Events:
        head = _head(request, "chat.completion.chunk")

        def chunk(delta: Json, finish_reason: str | None = None) -> Json:
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

        calls = _calls(reply, request)
        yield chunk({"role": "assistant", "content": None if calls and not reply.text else ""})
        yield from paced(chunk({"content": piece}) for piece in pieces(reply.text))
        for index, call in enumerate(calls):
            function = call["function"]
            yield chunk({"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]})
            yield from paced(
                chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
                for piece in pieces(function["arguments"])
            )
        yield chunk({}, _finish_reason(reply))
        if reply.usage and (request.body.get("stream_options") or {}).get("include_usage"):
            yield head | {"choices": []} | _usage(reply.usage)


def _head(request: Conversation, kind: str) -> Json:
    return {"id": f"chatcmpl-{request.number}", "object": kind, "created": 1, "model": request.model}


def _finish_reason(reply: Reply) -> str:
    return "tool_calls" if reply.all_calls else "stop"


def _calls(reply: Reply, request: Conversation) -> list[Json]:
    functions = ({"name": call.name, "arguments": args_text(call)} for call in reply.all_calls)
    return [{"id": call_id("call", request, i), "type": "function", "function": f} for i, f in enumerate(functions)]


def _usage(usage: Usage | None) -> Json:
    if usage is None:
        return {}
    return {
        "usage": {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
            "prompt_tokens_details": {"cached_tokens": usage.cached},
        }
    }
