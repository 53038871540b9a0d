"""Turn a case's input into messages for the Messages API."""

import copy
from itertools import takewhile
from typing import Any

from entropy_core.sdk import ChatImage, ChatMessage, UsageError, as_chat, as_text, is_chat

_BLOCKS = {"text", "image", "document", "search_result"}
_OTHER_APIS = {"image_url", "input_image", "input_text", "output_text", "input_audio", "input_file", "file"}
_OTHER_APIS |= {"audio", "video", "reasoning"}


def messages_of(input: Any) -> tuple[list[Any], list[Any]]:
    """The blocks of the system messages that an input opens with, and its other messages."""
    if isinstance(input, list) and input and all(_type(item) in _BLOCKS for item in input):
        input = [{"role": "user", "content": input}]
    messages = list(input) if isinstance(input, list | tuple) else [input]
    if is_chat(input) and all(map(_is_anthropics, messages)):
        messages = copy.deepcopy(messages)
    else:
        messages = [_message(message) for message in as_chat(input, user_last=False)]
    system = list(takewhile(lambda message: message["role"] == "system", messages))
    if len(system) == len(messages):
        raise UsageError("The input has system messages alone, and Anthropic needs one of the user's. Add one.")
    return [block for message in system for block in blocks_of(message["content"])], messages[len(system) :]


def blocks_of(content: Any) -> list[Any]:
    """A message's or a system prompt's content as a list of blocks."""
    if not content:
        return []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _type(block: Any) -> str:
    return as_text(block.get("type")) if isinstance(block, dict) else ""


def _is_anthropics(message: Any) -> bool:
    """Whether it can be sent as it is, with whatever blocks the API has."""
    content = message.get("content")
    if message["role"] not in ("system", "user", "assistant") or not isinstance(content, str | list):
        return False
    return not message.keys() & {"name", "id", "source", "tool_calls", "function_call"} and not any(
        isinstance(block, str)
        or _type(block) in _OTHER_APIS
        or (_type(block) in ("image", "document") and "source" not in block)
        for block in blocks_of(content)
    )


def _message(message: ChatMessage) -> dict[str, Any]:
    return {"role": message.role, "content": [*map(_block, message.parts)] if message.images else message.text}


def _block(part: str | ChatImage) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.media_type is None:
        return {"type": "image", "source": {"type": "url", "url": part.url}}
    data = part.url.partition(",")[2]
    return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": data}}
