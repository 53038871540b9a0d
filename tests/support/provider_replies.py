"""Replies in each provider's own form, plain and streamed, and agents that fetch them with the real SDKs."""

import json
import struct
import zlib
from contextlib import contextmanager

import anthropic
import botocore.session
import openai
from google import genai

from endpoints import endpoint
from entropy import Case, Suite

HI = [{"role": "user", "content": "hi"}]
DONE = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
DONE["content"] = [{"type": "output_text", "text": "ok", "annotations": []}]
TOKENS = {"input_tokens": 1000, "output_tokens": 100}


def sse(frames):
    events = ((f"event: {f['type']}\n" if "type" in f else "") + f"data: {json.dumps(f)}\n\n" for f in frames)
    return "".join(events), 200, {"content-type": "text/event-stream"}


@contextmanager
def replying(*replies):
    """A server that gives these in turn, and then the last one again. A list is a stream of events."""

    def answer(request):
        reply = replies[min(request.number, len(replies)) - 1]
        return sse(reply) if isinstance(reply, list) else reply

    with endpoint(answer) as server:
        yield server


def one_trial(agent, suite=None, **criteria):
    (trial,) = (suite or Suite()).run(agent, [Case("hi", **criteria)], trials=1).trials
    assert trial.run.error is None
    return trial


def tools_of(trial):
    return [(call.name, call.arguments, call.result, call.error) for call in trial.run.tool_calls]


def response(*items, stream=False, **more):
    whole = {"id": "r", "object": "response", "created_at": 1, "model": "gpt-5", "status": "completed"}
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole |= {"output": list(items), "usage": TOKENS | details | {"total_tokens": 1100}, **more}
    frames = [{"type": "response.created", "response": whole | {"output": [], "status": "in_progress", "usage": None}}]
    for index, item in enumerate(items):
        frames += [
            {"type": f"response.output_item.{at}", "output_index": index, "item": item} for at in ("added", "done")
        ]
    return [*frames, {"type": "response.completed", "response": whole}] if stream else whole


def message(*blocks, stream=False, model="claude-haiku-4-5", usage=TOKENS, **stop):
    stop = {"stop_reason": "end_turn", **stop}
    whole = {"id": "m", "type": "message", "role": "assistant", "model": model, "usage": usage}
    frames = [{"type": "message_start", "message": whole | {"content": []}}]
    for index, block in enumerate(blocks):
        text = json.dumps(block["input"]) if "input" in block else ""
        start = block | {"input": {}} if text else block
        frames.append({"type": "content_block_start", "index": index, "content_block": start})
        for piece in filter(None, (text[:4], text[4:])):
            delta = {"type": "input_json_delta", "partial_json": piece}
            frames.append({"type": "content_block_delta", "index": index, "delta": delta})
        frames.append({"type": "content_block_stop", "index": index})
    frames += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return frames if stream else whole | stop | {"content": list(blocks)}


def candidate(*parts, stream=False, model="gemini-2.5-flash", **about):
    def frame(parts, **more):
        usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100}
        said = {"content": {"role": "model", "parts": list(parts)}, **more}
        return {"candidates": [said], "modelVersion": model, "usageMetadata": usage}

    if stream:
        return [*(frame([part], **about) for part in parts), frame([{"text": ""}], finishReason="STOP", **about)]
    return frame(parts, finishReason="STOP", **about)


def completion(*deltas, model="gpt-4o-mini", usage=None, stream=False, **more):
    usage = usage or {"prompt_tokens": 1000, "completion_tokens": 100}
    whole = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": model, **more}
    if not stream:
        said = {"role": "assistant", "content": "ok", **(deltas[-1] if deltas else {})}
        return whole | {"choices": [{"index": 0, "finish_reason": "stop", "message": said}], "usage": usage}
    frames = [whole | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    return [*frames, whole | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage}]


def aws_stream(*events):
    body = b""
    for event in events:
        ((kind, payload),) = event.items()
        fields = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
        headers = b"".join(bytes([len(k), *k.encode(), 7, 0, len(v), *v.encode()]) for k, v in fields.items())
        data = json.dumps(payload).encode()
        prelude = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
        frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + data
        body += frame + struct.pack(">I", zlib.crc32(frame))
    return body, 200, {"content-type": "application/vnd.amazon.eventstream"}


def openai_at(server, kind=openai.OpenAI):
    return kind(base_url=f"{server.url}/v1", api_key="dummy", max_retries=0)


def anthropic_at(server):
    return anthropic.Anthropic(base_url=server.url, api_key="dummy", max_retries=0)


def gemini_at(server):
    return genai.Client(api_key="dummy", http_options={"base_url": server.url})


_aws = botocore.session.Session()


def aws_at(server, service="bedrock-runtime"):
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    return _aws.create_client(service, "us-east-1", endpoint_url=server.url, **keys)


def asking(api, server, stream=False, model=None):
    """An agent that makes one call, reads all of its reply, and answers "ok"."""
    client = {"anthropic": anthropic_at, "gemini": gemini_at, "bedrock": aws_at}.get(api, openai_at)(server)

    def ask():
        if api == "responses":
            return client.responses.create(model=model or "gpt-5", input="hi", stream=stream)
        if api == "chat":
            return client.chat.completions.create(model=model or "gpt-4o-mini", messages=HI, stream=stream)
        if api == "anthropic":
            return client.beta.messages.create(
                model=model or "claude-haiku-4-5", max_tokens=9, messages=HI, stream=stream
            )
        if api == "gemini":
            send = client.models.generate_content_stream if stream else client.models.generate_content
            return send(model="gemini", contents="hi", config={"automatic_function_calling": {"disable": True}})
        request = {"modelId": "amazon.nova-pro-v1:0", "messages": [{"role": "user", "content": [{"text": "hi"}]}]}
        return client.converse_stream(**request)["stream"] if stream else client.converse(**request)

    def agent(_):
        list(ask())
        return "ok"

    return agent
