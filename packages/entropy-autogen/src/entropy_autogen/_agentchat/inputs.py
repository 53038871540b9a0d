"""A case's input as AgentChat's messages."""

import base64
from collections.abc import Mapping
from typing import Any

from autogen_agentchat.messages import BaseChatMessage, MultiModalMessage
from autogen_core import Image
from autogen_core.models import AssistantMessage, LLMMessage, SystemMessage, UserMessage

from entropy_core.sdk import ChatImage, ChatMessage, UsageError, as_chat, as_text, brief, is_chat

from .._inputs import is_users_message


def read_input(given: Any, members: list[Any]) -> tuple[str | list[Any], list[LLMMessage]]:
    """The task, as text or as AgentChat's messages, and the chat messages before it. ``members`` will hear them."""
    items = list(given) if isinstance(given, list | tuple) else [given]
    if items and all(isinstance(item, BaseChatMessage) for item in items):
        return items, []
    if is_users_message(given):
        content = given["content"]
        if not isinstance(content, list):
            return as_text(content), []
        if not any(isinstance(part, Mapping) for part in content):  # texts, and images of AgentChat's own
            return [MultiModalMessage(content=content, source="user")], []
        given = {**given, "role": "user"}
    if not is_chat(given):
        return as_text(given), []
    remembers = any(hasattr(member, "_model_context") for member in members)
    clients = [member._model_client for member in members if hasattr(member, "_model_client")]
    sees = not clients or any(client.model_info["vision"] for client in clients)  # others silently drop images
    *earlier, last = as_chat(given, images=sees, system=remembers, history=remembers)
    task = [MultiModalMessage(content=list(map(_part, last.parts)), source="user")] if last.images else last.text
    return task, list(map(_for_model, earlier))


def _for_model(message: ChatMessage) -> LLMMessage:
    if message.role == "system":
        return SystemMessage(content=message.text)
    if message.role == "assistant":
        return AssistantMessage(content=message.text, source=message.name or "assistant")
    content = list(map(_part, message.parts)) if message.images else message.text
    return UserMessage(content=content, source=message.name or "user")


def _part(part: str | ChatImage) -> str | Image:
    if isinstance(part, str):
        return part
    if part.data is None:
        raise UsageError(
            f"AgentChat takes an image itself and not its address ({brief(part.url)}). Give data:image/png;base64,..."
        )
    encoded = base64.b64encode(part.data).decode()
    try:
        image = Image.from_base64(encoded)
    except OSError:
        raise UsageError(f"The input's {part.media_type} is not an image that AgentChat can open.") from None
    if part.media_type in ("image/png", "image/jpeg"):  # AgentChat would send a PNG of its own, often far larger
        vars(image)["to_base64"] = lambda: encoded
    return image
