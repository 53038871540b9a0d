"""OpenAI's chat completions, as Azure and most other hosts also serve them, and the older text completions."""

import json
import re
from typing import Any
from urllib.parse import unquote

from .loose import count, mapping, mappings, string
from .messages import asked_tool, read_blocks
from .shapes import Completion, Dialect, Json, Request

_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")


def split(path: str, body: Json) -> Request | None:
    messages = body.pop("messages", None)
    if messages is None and "model" in body and "prompt" in body:
        prompt = body.pop("prompt")
        messages = prompt if isinstance(prompt, list) else [prompt]
    if not isinstance(messages, list) or not ("model" in body or path.endswith(("/chat/completions", "Predict"))):
        return None
    deployment = _DEPLOYMENT.search(path)
    model = string(body.get("model")) or (unquote(deployment[1]) if deployment else "")
    tools = body.pop("tools", None) or body.pop("functions", None)
    return Request(model, body.get("stream") is True, None, messages, tools, body)


def join(frames: list[Json]) -> Completion:
    reply, texts = Completion(), []
    calls: list[Json] = []
    open_calls: dict[int | None, Json] = {}
    for frame in frames:
        reply.model = string(frame.get("model")) or reply.model
        reply.service_tier = string(frame.get("service_tier")) or reply.service_tier
        reply.usage = mapping(frame.get("usage") or mapping(frame.get("x_groq")).get("usage")) or reply.usage
        reply.finished |= frame.get("done") is True
        for choice in mappings(frame.get("choices")):
            if choice.get("index"):  # with n=2, the first choice is the answer
                continue
            whole = "message" in choice and "delta" not in choice
            said = mapping(choice.get("message" if whole else "delta"))
            reply.finished |= whole or bool(choice.get("finish_reason"))
            reply.error_data = choice.get("error") or reply.error_data
            texts.append(read_blocks("", said.get("content") or said.get("refusal") or choice.get("text"), "").text)
            for piece in mappings(said.get("tool_calls")) or mappings([said.get("function_call")]):
                if whole:
                    calls.append(piece)
                else:
                    _add_piece(piece, calls, open_calls)
    reply.text = "".join(texts)
    reply.tool_calls = tuple(map(asked_tool, calls))
    usage, details = reply.usage, mapping(reply.usage.get("prompt_tokens_details"))
    reply.input_tokens, reply.output_tokens = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
    reply.cached_tokens = count(details.get("cached_tokens", usage.get("prompt_cache_hit_tokens")))
    reply.cache_write_tokens = count(details.get("cache_write_tokens"))
    return reply


def _add_piece(piece: Json, calls: list[Json], open_calls: dict[int | None, Json]) -> None:
    index = count(piece.get("index"))
    function = mapping(piece.get("function")) or mapping(piece.get("custom")) or piece
    call = open_calls.get(index)
    # Some servers give every call the index 0, and only a new id and name tell them apart.
    if call is None or (function.get("name") and piece.get("id") and call["id"] not in (None, piece["id"])):
        call = open_calls[index] = {"id": None, "name": "", "arguments": ""}
        calls.append(call)
    call["id"] = call["id"] or piece.get("id") or None
    if (name := string(function.get("name"))) != call["name"]:
        call["name"] += name
    arguments: Any = function.get("arguments", function.get("input"))
    call["arguments"] += json.dumps(arguments) if isinstance(arguments, dict) else string(arguments)


def error(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


CHAT = Dialect("chat", split, join, error)
