"""Turn a case's input into the SDK's input items, and read the text of a message."""

from typing import Any

from entropy_core.sdk import ChatImage, ChatMessage, as_chat, as_text

_ROLES = ("system", "developer", "user", "assistant")
_PARTS = ("input_text", "input_image", "input_file", "input_audio", "output_text", "refusal")


def items_of(input: Any) -> list[Any]:
    """The SDK's own input items as they are, and anything else as chat messages."""
    items = input if isinstance(input, list) else [input]
    if items and all(map(_is_item, items)):
        return list(items)
    return [_message(message) for message in as_chat(input, user_last=False)]


def _is_item(item: Any) -> bool:
    if not isinstance(item, dict) or "call_id" in item:
        return isinstance(item, dict)
    if item.get("role") not in _ROLES or item.keys() & {"name", "source", "tool_calls", "function_call"}:
        return False
    content = item.get("content")
    if isinstance(content, list):
        return all(isinstance(part, dict) and part.get("type") in _PARTS for part in content)
    return isinstance(content, str)


def _message(message: ChatMessage) -> dict[str, Any]:
    return {"role": message.role, "content": [*map(_part, message.parts)] if message.images else message.text}


def _part(part: str | ChatImage) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    return {"type": "input_image", "image_url": part.url, "detail": part.detail or "auto"}


def text_of(content: Any) -> str:
    """The text of a message's content, with the type of each other part in its place."""
    if not isinstance(content, list):
        return as_text(content)
    parts = (part if isinstance(part, dict) else vars(part) for part in content)
    return "".join(as_text(part.get("text", part.get("refusal", f"[{part.get('type')}]"))) for part in parts)
