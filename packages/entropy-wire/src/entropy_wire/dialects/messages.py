"""Read a message of any dialect. Their shapes do not clash, so one reader serves them all."""

from collections.abc import Iterable, Mapping
from typing import Any

from entropy_core.records.events import tool_arguments
from entropy_core.records.prompt import AskedTool, PromptMessage, ToolAnswer

from .built_in import ANSWER_ITEMS, CALL_ITEMS, built_in_answer, built_in_call
from .loose import mapping, mappings, string
from .shapes import Completion, HostedTool, Json

_ROLES = {"model": "assistant", "ai": "assistant", "human": "user", "developer": "system", "function": "tool"}
_TEXT_BLOCKS = (None, "text", "input_text", "output_text")
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call", "custom_tool_call")
_ANSWER_BLOCKS = ("tool_result", "function_call_output", "custom_tool_call_output", "tool_call_response")
TOOL_ITEMS = frozenset((*_CALL_BLOCKS, *_ANSWER_BLOCKS, *CALL_ITEMS, *ANSWER_ITEMS))


def read_messages(messages: Iterable[Any]) -> tuple[PromptMessage, ...]:
    """Read a conversation, whichever API's form it has.

    Args:
        messages: Messages of OpenAI's chat completions or Responses, Anthropic, Gemini, Ollama, Bedrock Converse or
            OpenTelemetry's GenAI conventions, as JSON values. Plain text is a user's message.

    Returns:
        One message for each that was given. What is not understood, such as an image, is left out of it.
    """
    return tuple(read_message(dict(message) if isinstance(message, Mapping) else message) for message in messages)


def read_message(message: Any) -> PromptMessage:
    if not isinstance(message, dict):
        return PromptMessage("user", string(message))
    role = string(message.get("role")) or string(message.get("type"))
    role = _ROLES.get(role, role)
    content = message.get("content", message.get("parts"))
    if len(message) == 2 and isinstance(content, str) and role in ("user", "assistant", "system"):
        return PromptMessage(role, content)
    if role in TOOL_ITEMS:  # in Responses, these are items beside the messages
        return read_blocks("assistant", [message])
    if role == "reasoning":
        return PromptMessage("assistant")
    read = read_blocks(role or "user", content)
    if role == "tool" and not read.tool_answers:
        name = message.get("name") or message.get("tool_name") or message.get("function")
        failed = bool(message.get("error") or message.get("is_error")) or message.get("status") == "error"
        return PromptMessage(role, "", (), (ToolAnswer(_id(message), string(name) or None, _result(content), failed),))
    calls = mappings(message.get("tool_calls")) or mappings([message.get("function_call")])
    text = read.text or string(message.get("refusal"))
    # LangChain lists the agent's calls beside the content, which holds them too, and the provider's.
    in_content = (call for call in read.tool_calls if not calls or isinstance(call, HostedTool))
    return PromptMessage(read.role, text, (*in_content, *map(asked_tool, calls)), read.tool_answers)


def read_blocks(role: str, content: Any, separator: str = "\n") -> PromptMessage:
    """A message from its content: text, or a list of blocks."""
    if isinstance(content, str):
        return PromptMessage(role, content)
    texts: list[str] = []
    calls: list[AskedTool] = []
    answers: list[ToolAnswer] = []
    for block in content if isinstance(content, list) else [content]:
        if not isinstance(block, dict):
            texts.append(string(block))
        elif built_in := built_in_call(block):
            calls.append(built_in)
            answers += filter(None, [_answer_in(block)])
        elif call := _call_in(block):
            calls.append(asked_tool(call))
        elif answer := _answer_in(block):
            answers.append(answer)
        elif block.get("type") in _TEXT_BLOCKS and not block.get("thought"):
            texts.append(string(block.get("text", block.get("content"))))
        elif block.get("type") == "refusal":
            texts.append(string(block.get("refusal")))
    text = separator.join(filter(None, texts))
    return PromptMessage("tool" if answers and not (text or calls) else role, text, tuple(calls), tuple(answers))


def add_tools(reply: Completion, calls: Iterable[AskedTool], answers: Iterable[ToolAnswer] = ()) -> None:
    """Give a reply its tools. One whose result comes in the same reply was run by the provider, whatever its kind."""
    reply.tool_answers += tuple(answers)
    answered = {answer.id for answer in reply.tool_answers if answer.id}
    for call in calls:
        if not call.name:
            reply.unread = "a tool call with no name"
        elif isinstance(call, HostedTool) or call.id in answered:
            reply.hosted_calls += (HostedTool(*call),)
        else:
            reply.tool_calls += (call,)


def asked_tool(call: Json) -> AskedTool:
    inner = mapping(call.get("function")) or mapping(call.get("custom")) or call
    arguments = next((inner[key] for key in ("arguments", "args", "input") if inner.get(key) is not None), None)
    return AskedTool(_id(call), string(inner.get("name")) or string(call.get("function")), tool_arguments(arguments))


def _call_in(block: Json) -> Json:
    if block.get("type") in _CALL_BLOCKS:
        return block
    return mapping(block.get("functionCall") or block.get("function_call") or block.get("toolUse"))


def _answer_in(block: Json) -> ToolAnswer | None:
    if block.get("type") in _ANSWER_BLOCKS:
        result = next((block[key] for key in ("content", "output", "response", "result") if key in block), None)
        return ToolAnswer(_id(block), string(block.get("name")) or None, _result(result), bool(block.get("is_error")))
    if built_in := built_in_answer(block):
        return built_in._replace(result=_result(built_in.result))
    if answer := mapping(block.get("toolResult")):
        return ToolAnswer(_id(answer), None, _result(answer.get("content")), answer.get("status") == "error")
    if answer := mapping(block.get("functionResponse") or block.get("function_response")):
        result = answer.get("response")
        failed = list(mapping(result)) == ["error"]
        if failed or list(mapping(result)) in (["result"], ["output"]):  # Gemini takes only objects, so SDKs wrap
            (result,) = mapping(result).values()
        return ToolAnswer(_id(answer), string(answer.get("name")) or None, result, failed)
    return None


def _result(content: Any) -> Any:
    """Blocks of text become text, and Bedrock's one block of JSON its value. Anything else stays as it is."""
    blocks = mappings(content)
    if not blocks or len(blocks) < len(content):
        return content
    if all("text" in block and (block.get("type") in _TEXT_BLOCKS[1:] or len(block) == 1) for block in blocks):
        return "\n".join(string(block["text"]) for block in blocks)
    return blocks[0]["json"] if [list(block) for block in blocks] == [["json"]] else content


def _id(item: Json) -> str | None:
    for key in ("tool_call_id", "call_id", "tool_use_id", "toolUseId", "id"):
        if isinstance(found := item.get(key), str | int) and found != "":
            return str(found)
    return None
