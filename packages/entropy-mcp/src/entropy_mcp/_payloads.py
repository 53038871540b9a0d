"""Turn a case's input into a tool's arguments, and the tool's result into an answer."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from entropy_core.sdk import UsageError, as_chat, is_chat

_OPEN_ENDED = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref")


def arguments_for(tool: str, schema: Mapping[str, Any], input: Any, context: Mapping[str, Any]) -> dict[str, Any]:
    """A dict is the arguments. Anything else goes to the one required argument that the context leaves open."""
    known = schema.get("properties")
    takes = ", ".join(known or ()) or "none"
    if isinstance(input, Mapping):
        arguments = {**context, **input}
    else:
        places = [name for name in schema.get("required") or known or () if name not in context]
        if len(places) != 1:
            raise UsageError(
                f"The MCP tool {tool!r} has no single required argument for the input (its arguments: {takes}). "
                "Make the input a dict of arguments, or give all the others in the case's context."
            )
        if is_chat(input) and not takes_a_list(schema, places):
            input = only_text(input)
        arguments = {**context, places[0]: input}
    # Servers drop arguments that they do not know, and answer as if they had not been given.
    closed = known is not None and not any(schema.get(keyword, False) is not False for keyword in _OPEN_ENDED)
    if closed and (unknown := [repr(name) for name in arguments if name not in schema["properties"]]):
        raise UsageError(
            f"The MCP tool {tool!r} has no argument {', '.join(unknown)} (its arguments: {takes}). "
            "Rename it or take it out of the case."
        )
    return arguments


def takes_a_list(schema: Mapping[str, Any], names: Iterable[str]) -> bool:
    """Whether one of these arguments may be a list, and so can take chat messages as they are."""
    arguments = [(schema.get("properties") or {}).get(name, {}) for name in names]
    types = [option.get("type", "array") for each in arguments for option in each.get("anyOf", [each])]
    return any("array" in kind for kind in types)


def only_text(messages: Any) -> str:
    """The text of a conversation that is one message of the user's. Any longer one is refused."""
    return as_chat(messages, images=False, system=False, history=False)[0].text


def content_of(result: Mapping[str, Any]) -> str | list[Any]:
    """The text of a result, or, if some of it is not text, a list of its parts."""
    parts = [_part(block) for block in result["content"]]
    return "\n".join(parts) if all(isinstance(part, str) for part in parts) else parts


def _part(block: Mapping[str, Any]) -> Any:
    text = (block.get("resource") or block).get("text")
    return {name: value for name, value in block.items() if value is not None} if text is None else text


def answer_of(result: Mapping[str, Any]) -> Any:
    """What the tool returned: its structured content if it has any, and otherwise its content."""
    structured, content = result.get("structuredContent"), content_of(result)
    if structured is None:
        return content
    if not isinstance(structured, dict) or list(structured) != ["result"]:
        return structured
    # The SDK wraps scalars and lists in {"result": ...}, but not their text. A tool's own object is the same in both.
    with suppress(ValueError, RecursionError):
        if isinstance(content, str) and '"result"' in content and json.loads(content) == structured:
            return structured
    return structured["result"]
