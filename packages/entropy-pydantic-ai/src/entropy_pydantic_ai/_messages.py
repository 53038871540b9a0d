"""Turn a case's input into PydanticAI's messages."""

from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    ImageUrl,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    UserContent,
    UserPromptPart,
)

from entropy_core.sdk import ChatImage, ChatMessage, as_chat, has_base, is_chat

_MEDIA = ("BinaryContent", "FileUrl", "UploadedFile", "TextContent")


def prompt_of(input: Any) -> tuple[list[ModelMessage], Any]:
    """The messages that come before an input's prompt, and the prompt."""
    items = list(input) if isinstance(input, list | tuple) else [input]
    if is_chat(input) and _has_media(own := items[-1].get("content")):
        earlier, _ = prompt_of([*items[:-1], {**items[-1], "content": "media"}])
        return earlier, prompt_of(own)[1]
    if _has_media(items):
        return [], items
    *before, last = as_chat(input)
    return [_message(message) for message in before], _content(last)


def _has_media(content: Any) -> bool:
    items = content if isinstance(content, list | tuple) else [content]
    return any(has_base(item, "pydantic_ai", *_MEDIA) for item in items)


def _message(message: ChatMessage) -> ModelMessage:
    if message.role == "assistant":
        return ModelResponse([TextPart(message.text)])
    if message.role == "system":
        return ModelRequest([SystemPromptPart(message.text)])
    return ModelRequest([UserPromptPart(_content(message))])


def _content(message: ChatMessage) -> str | list[UserContent]:
    return (
        [part if isinstance(part, str) else _image(part) for part in message.parts] if message.images else message.text
    )


def _image(image: ChatImage) -> UserContent:
    options = {"detail": image.detail} if image.detail else None
    if image.media_type is None:
        return ImageUrl(image.url, vendor_metadata=options)
    return BinaryContent(image.data or b"", media_type=image.media_type, vendor_metadata=options)
