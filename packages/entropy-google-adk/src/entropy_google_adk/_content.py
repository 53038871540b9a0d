"""Inputs as ADK's content, and ADK's content as text."""

from collections.abc import Iterator
from typing import Any

from google.adk.models.llm_request import LlmRequest
from google.genai import types

from entropy import UsageError, as_text


def user_message(given: Any) -> types.Content:
    """Content and parts go as they are, and anything else as text or JSON."""
    if isinstance(given, types.Content):
        parts = given.parts or []
    elif isinstance(given, types.Part):
        parts = [given]
    elif isinstance(given, list) and any(isinstance(item, types.Part) for item in given):
        parts = [item if isinstance(item, types.Part) else types.Part(text=as_text(item)) for item in given]
    elif isinstance(given, bytes):
        raise UsageError("ADK needs to know the type of bytes. Pass types.Part.from_bytes(data=..., mime_type=...).")
    else:
        parts = [types.Part(text=text)] if (text := as_text(given)) else []
    if not parts:
        raise UsageError("The input is empty, and ADK would send the model a message of its own. Pass some text.")
    return types.Content(role="user", parts=parts)


def text_of(content: types.Content | None) -> str:
    """What was said, without the model's thoughts."""
    return "".join(part.text for part in (content and content.parts) or () if part.text and not part.thought)


def own_result(response: Any) -> Any:
    """ADK puts a tool's result under ``result`` unless it is a dict."""
    return response["result"] if isinstance(response, dict) and response.keys() == {"result"} else response


def request_text(request: LlmRequest) -> str:
    return "\n".join(_lines(request))


def _lines(request: LlmRequest) -> Iterator[str]:
    if system := request.config.system_instruction:
        yield f"system: {text_of(system) if isinstance(system, types.Content) else as_text(system)}"
    for content in request.contents:
        role = "assistant" if content.role == "model" else "user"
        if text := text_of(content):
            yield f"{role}: {text}"
        for part in content.parts or ():
            if call := part.function_call:
                yield f"{role}: {call.name}({as_text(call.args)})"
            elif part.function_response:
                yield f"tool: {as_text(own_result(part.function_response.response))}"
            elif media := part.inline_data or part.file_data:
                yield f"{role}: [{media.mime_type}]"
