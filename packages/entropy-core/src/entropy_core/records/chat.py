"""A case's input as chat messages, in one form that every adapter can turn into its framework's."""

import base64
import binascii
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..errors import UsageError
from ..text.values import as_text, brief

Role = Literal["system", "user", "assistant"]
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
}
_TOOL_ROLES = ("tool", "function")
_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,")


@dataclass(frozen=True)
class ChatImage:
    """An image in a chat message. EntroPy never fetches one.

    Attributes:
        url: An ``http`` or ``https`` address, or a ``data:image/...;base64,`` URL that holds the image.
        detail: OpenAI's ``"low"``, ``"high"`` or ``"auto"``, if the input gives one.
    """

    url: str
    detail: str | None = None

    @property
    def media_type(self) -> str | None:
        """The type of an image that the URL holds, such as ``"image/png"``; ``None`` for an address."""
        found = _DATA_URL.match(self.url)
        return found[1] if found else None

    @property
    def data(self) -> bytes | None:
        """The bytes of an image that the URL holds; ``None`` for an address."""
        if self.media_type is None:
            return None
        return base64.b64decode("".join(self.url.partition(",")[2].split()), validate=True)


@dataclass(frozen=True)
class ChatMessage:
    """One message of a conversation that a case gives as its input.

    Attributes:
        role: ``"system"``, ``"user"`` or ``"assistant"``.
        parts: Its texts and images, in order. Only the user's messages hold images.
        name: The speaker's name, if the input gives one.
    """

    role: Role
    parts: tuple[str | ChatImage, ...]
    name: str | None = None

    @property
    def text(self) -> str:
        """Its texts, one a line, without its images."""
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self) -> tuple[ChatImage, ...]:
        """Its images, in order."""
        return tuple(part for part in self.parts if isinstance(part, ChatImage))

    def to_dict(self) -> dict[str, Any]:
        """The message as OpenAI's chat completions take it. Its content is text unless it holds an image."""
        content = [_openai_part(part) for part in self.parts] if self.images else self.text
        return {"role": self.role, "content": content, **({"name": self.name} if self.name else {})}


def _openai_part(part: str | ChatImage) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": part.url, **({"detail": part.detail} if part.detail else {})}}


def is_chat(input: Any) -> bool:
    """Whether an input is a chat message, ``{"role", "content"}``, or a list of them.

    Records that only happen to have these keys, such as ``{"role": "admin", "content": "..."}``, are not.

    Args:
        input: A case's input.
    """
    if type(input) is str:
        return False
    items = _items(input)
    shaped = all(isinstance(i, Mapping) and "role" in i and ("content" in i or "tool_calls" in i) for i in items)
    return shaped and any(as_text(item["role"]) in (*_ROLES, *_TOOL_ROLES) for item in items)


def as_chat(
    input: Any, *, images: bool = True, system: bool = True, history: bool = True, user_last: bool = True
) -> list[ChatMessage]:
    """Any input as chat messages.

    Messages are read as OpenAI, Anthropic and Inspect write them. Text is one message of the user's, and so is any
    other data, as JSON. The keywords say what the framework can take, and anything more is refused.

    Args:
        input: A case's input, or a turn's.
        images: Whether a message may hold images.
        system: Whether there may be system messages.
        history: Whether there may be messages of the user's or the assistant's before the last.
        user_last: Whether the last message must be the user's.

    Returns:
        One message or more.

    Raises:
        UsageError: The input is empty, or holds something that would not reach the model, such as a tool's result.

    Example:
        >>> rules, question = as_chat([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}])
        >>> rules.role, question.text
        ('system', 'Hi')
    """
    if is_chat(input):
        messages = [_message(item, f"The input's message {number}") for number, item in enumerate(_items(input), 1)]
    else:
        messages = [ChatMessage("user", (as_text(input),))]
    if not any(part for message in messages for part in message.parts):
        raise UsageError("The input is empty, so the model would be asked nothing. Give text or a list of messages.")
    if user_last and messages[-1].role != "user":
        raise UsageError(f"The input's last message has the role {messages[-1].role!r}. End with the user's.")
    if not images and any(message.images for message in messages):
        raise UsageError("The input holds an image, and this agent takes text alone. Take the image out.")
    if not system and any(message.role == "system" for message in messages):
        raise UsageError("This agent has no place for the input's system message. Put it in the agent's own prompt.")
    if not history and any(message.role != "system" for message in messages[:-1]):
        raise UsageError("This agent has no place for the input's earlier turns. Give it the last message alone.")
    return messages


def chat_text(input: Any) -> str:
    """An input as text to read: messages as ``role: text`` lines with ``[image]`` for an image, other data as JSON.

    Args:
        input: A case's input.
    """
    if not is_chat(input):
        return as_text(input)
    return "\n".join(f"{item['role']}: {' '.join(map(_shown, _parts(item)))}" for item in _items(input))


def as_history(input: Any) -> list[dict[str, Any]]:
    """What an earlier turn's input adds to a history: its messages as they were given, or one of the user's."""
    return [dict(item) for item in _items(input)] if is_chat(input) else [{"role": "user", "content": as_text(input)}]


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _parts(item: Mapping[str, Any]) -> list[Any]:
    return [] if item.get("content") is None else _items(item["content"])


def _shown(part: Any) -> str:
    if not isinstance(part, Mapping) or "type" not in part:
        return as_text(part)
    kind = as_text(part["type"])
    return as_text(part.get("text", "[image]" if "image" in kind else f"[{kind}]"))


def _message(item: Mapping[str, Any], place: str) -> ChatMessage:
    given = as_text(item["role"])
    if given in _TOOL_ROLES or item.get("tool_calls") or item.get("function_call"):
        raise UsageError(f"{place} is a tool's call or result, which this agent cannot be given. Take it out.")
    if given not in _ROLES:
        raise UsageError(f"{place} has the role {brief(given)}. Use system, user or assistant.")
    parts = tuple(_part(part, place) for part in _parts(item))
    message = ChatMessage(_ROLES[given], parts, as_text(item.get("name")) or None)
    if message.images and message.role != "user":
        raise UsageError(f"{place} holds an image, which only the user's messages may. Move it to one of those.")
    return message


def _part(part: Any, place: str) -> str | ChatImage:
    if not isinstance(part, Mapping) or "type" not in part:
        return as_text(part)
    if part["type"] in ("text", "input_text", "output_text") and "text" in part:
        return as_text(part["text"])
    if part["type"] in ("image", "image_url", "input_image"):
        return _image(part, place)
    raise UsageError(f"{place} has a part of the type {brief(part['type'])}. Only text and images can be given.")


def _image(part: Mapping[str, Any], place: str) -> ChatImage:
    found = part.get("image_url") or part.get("image") or part.get("source") or part
    fields = {**part, **found} if isinstance(found, Mapping) else {**part, "url": found}
    url = as_text(fields.get("url"))
    if data := fields.get("data") or fields.get("base64"):
        url = f"data:{fields.get('media_type') or fields.get('mime_type')};base64,{data}"
    image = ChatImage(url, fields.get("detail"))
    try:
        usable = url.startswith(("http://", "https://")) or bool(image.data)
    except (binascii.Error, ValueError):
        usable = False
    if not usable:
        raise UsageError(
            f"{place} has an image that cannot be sent: {brief(url)}. Give an http or https address, or the image "
            "itself as data:image/png;base64,... Files are not read."
        )
    return image
