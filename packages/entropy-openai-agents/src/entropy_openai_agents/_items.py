"""The SDK's input items as text."""

from collections.abc import Iterator
from typing import Any

from entropy import as_text


def request_text(instructions: str | None, input: Any) -> str:
    """A request as ``role: text`` lines."""
    items = [{"role": "user", "content": input}] if isinstance(input, str) else input
    return "\n".join([*([f"system: {instructions}"] if instructions else []), *_lines(items)])


def _lines(items: list[dict[str, Any]]) -> Iterator[str]:
    for item in items:
        if "role" in item:
            yield f"{item['role']}: {text_of(item.get('content'))}"
        elif item.get("type") == "function_call":
            yield f"assistant: {item['name']}({item['arguments']})"
        elif item.get("type") == "function_call_output":
            yield f"tool: {text_of(item['output'])}"
        else:
            yield f"assistant: [{item.get('type')}]"


def text_of(content: Any) -> str:
    """The text of a message's content, with the type of each other part in its place."""
    if not isinstance(content, list):
        return as_text(content)
    parts = (part if isinstance(part, dict) else vars(part) for part in content)
    return "".join(as_text(part.get("text", part.get("refusal", f"[{part.get('type')}]"))) for part in parts)
