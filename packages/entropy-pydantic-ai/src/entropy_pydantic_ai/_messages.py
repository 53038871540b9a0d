"""Inputs as PydanticAI's messages, and its messages as text."""

from collections.abc import Iterator
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RetryPromptPart,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters

from entropy import UsageError, as_text, has_base

_MEDIA = ("BinaryContent", "FileUrl", "UploadedFile", "TextContent")


def prompt_of(input: Any) -> tuple[list[ModelMessage], Any]:
    """The messages that come before an input's prompt, and the prompt."""
    items = list(input) if isinstance(input, list | tuple) else [input]
    if any(has_base(item, "pydantic_ai", *_MEDIA) for item in items):
        return [], items
    if items and all(isinstance(item, dict) and "role" in item and "content" in item for item in items):
        if items[-1]["role"] != "user":
            raise UsageError(f"The input's last message has the role {items[-1]['role']!r}. End with the user's.")
        return [_message(item) for item in items[:-1]], prompt_of(items[-1]["content"])[1]
    if not (text := as_text(input)):
        raise UsageError("The input is empty, so the model would be asked nothing. Give text or a list of messages.")
    return [], text


def _message(item: dict[str, Any]) -> ModelMessage:
    role, text = item["role"], as_text(item["content"])
    if role not in ("system", "user", "assistant"):
        raise UsageError(f"The input has a message with the role {role!r}. Use system, user or assistant.")
    if role == "assistant":
        return ModelResponse([TextPart(text)])
    return ModelRequest([UserPromptPart(text) if role == "user" else SystemPromptPart(text)])


def request_text(messages: list[ModelMessage], parameters: ModelRequestParameters) -> str:
    """A request as ``role: text`` lines."""
    instructions = [f"system: {part.content}" for part in parameters.instruction_parts or ()]
    return "\n".join([*instructions, *(line for message in messages for line in _lines(message))])


def _lines(message: ModelMessage) -> Iterator[str]:
    for part in message.parts:
        if isinstance(part, SystemPromptPart):
            yield f"system: {part.content}"
        elif isinstance(part, UserPromptPart):
            for item in [part.content] if isinstance(part.content, str) else part.content:
                yield f"user: {item if isinstance(item, str) else f'[{type(item).__name__}]'}"
        elif isinstance(part, TextPart):
            yield f"assistant: {part.content}"
        elif isinstance(part, ToolCallPart):
            yield f"assistant: {part.tool_name}({as_text(part.args)})"
        elif isinstance(part, ToolReturnPart):
            yield f"tool: {part.model_response_str()}"
        elif isinstance(part, RetryPromptPart):
            yield f"{'tool' if part.tool_name else 'user'}: {part.model_response()}"
        elif part.part_kind == "retry-feedback":
            yield f"user: {as_text(part.content)}"
