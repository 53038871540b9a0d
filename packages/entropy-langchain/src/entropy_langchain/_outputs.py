"""Find the answer, and the history for the next turn, in what a runnable returns."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages

from entropy_core.sdk import UsageError, as_text

from ._inputs import Request
from ._shapes import Shape

_ANSWER_KEYS = ("output", "answer", "final_answer")
_WEAKER_KEYS = ("response", "result", "generation")


def answer_of(result: Any, shape: Shape, request: Request, output_key: str | None) -> Any:
    if output_key is not None:
        if isinstance(result, Mapping) and (output_key in result or output_key in (shape.state_keys or ())):
            return _plain(result.get(output_key), request)
        found = ", ".join(map(repr, result)) if isinstance(result, Mapping) else f"a {type(result).__name__}"
        raise UsageError(f"The result has no key {output_key!r} (found: {found}). Change output_key=.")
    if shape.parsed or not isinstance(result, Mapping):
        return _plain(result, request)
    # An input that comes back unchanged is no answer, and a check could find what it looks for in it.
    echoed = {key for key, item in request.given.items() if key in result and _same(result[key], item)}
    is_state = shape.state_keys is not None or bool(echoed)
    written = {key: item for key, item in result.items() if key not in echoed}
    for key in ("structured_response", *(_ANSWER_KEYS if is_state else ("output",))):
        if written.get(key) is not None:
            return _plain(written[key], request)
    messages = _messages_in(result, convert=is_state)
    if new := _after_input(messages, request):
        return _last_answer(new)
    if not is_state:
        return result
    keys = [key for key in shape.state_keys or written if key not in echoed and not (key == "messages" and messages)]
    keys = [key for key in keys if key != "structured_response"]
    if not keys and not messages:  # it works on its input in place, and found nothing to change
        keys, written = list(result), dict(result)
    named = [key for key in (*_ANSWER_KEYS, *_WEAKER_KEYS) if key in keys]
    if named or len(keys) == 1:
        return _plain(written.get((named or keys)[0]), request)
    return {key: _plain(written[key], request) for key in keys if key in written} or None


def history_after(result: Any, shape: Shape, request: Request, answer: Any) -> list[BaseMessage]:
    """The messages that the next turn starts from, tool calls included where the result has them."""
    messages = _messages_in(result, convert=shape.state_keys is not None)
    new = _after_input(messages, request)
    if new and (shape.appends or len(new) < len(messages)):
        return messages
    if isinstance(result, AIMessage) and not result.tool_calls:  # providers refuse a call that has no result
        new = [result]
    return [*request.messages, *(new or [AIMessage(as_text(answer))])]


def _same(left: Any, right: Any) -> bool:
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_same, left, right))
    return left is right or (type(left) is type(right) and as_text(left) == as_text(right))


def _plain(value: Any, request: Request) -> Any:
    if isinstance(value, BaseMessage):
        return str(value.text)
    if isinstance(value, list) and (messages := _messages_in(value, convert=False)):
        new = _after_input(messages, request)
        return _last_answer(new) if new else None
    return str.__str__(value) if isinstance(value, str) else value  # parsers return a subclass


def _messages_in(result: Any, convert: bool) -> list[BaseMessage]:
    found = result.get("messages") if isinstance(result, Mapping) else result
    found = [found] if isinstance(found, BaseMessage) and found is not result else found
    if not isinstance(found, list) or not (convert or all(isinstance(item, BaseMessage) for item in found)):
        return []
    try:
        return convert_to_messages(found)
    except (ValueError, TypeError, NotImplementedError):
        return []


def _after_input(messages: list[BaseMessage], request: Request) -> list[BaseMessage]:
    """The messages of this turn, so that neither the input nor an earlier answer is taken for the answer."""
    for sent in request.messages[-1:]:
        for position in reversed(range(len(messages))):
            if messages[position].type == sent.type and messages[position].content == sent.content:
                return messages[position + 1 :]
    return messages


def _last_answer(messages: list[BaseMessage]) -> str:
    """The text of the last reply or tool result. Failing those, of the last message: some graphs answer as the user."""
    spoken: list[BaseMessage] = [message for message in messages if isinstance(message, AIMessage | ToolMessage)]
    return str((spoken or messages)[-1].text)
