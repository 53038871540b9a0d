"""Read the calls and results of the tools that a provider defines, such as web search, a shell or an MCP connector."""

from typing import Any

from entropy_core.records.events import tool_arguments
from entropy_core.records.prompt import ToolAnswer

from .loose import mapping, mappings, string
from .shapes import BuiltInTool, HostedTool, Json

NOT_APPROVED = "not run: it was not approved"
_IMAGE = "[image]"  # in place of megabytes that each later request repeats

# The Responses API has a kind of item for each tool, and for some a second kind for the result.
_HOSTED = ("web_search", "file_search", "code_interpreter", "image_generation", "mcp", "multi_agent")
_ANY_SIDE = ("shell", "local_shell", "apply_patch", "computer", "tool_search", "clock", "video_metadata", "video_read")
CALL_ITEMS = {f"{name}_call": name for name in (*_HOSTED, *_ANY_SIDE)}
CALL_ITEMS |= {"mcp_approval_request": "mcp", "program": "programmatic_tool_calling"}
ANSWER_ITEMS = {f"{kind}_output": name for kind, name in CALL_ITEMS.items()} | {"tool_search_output": "tool_search"}
_ARGUMENTS = ("actions", "queries", "code", "revised_prompt", "file_id", "video_id", "start_seconds", "end_seconds")
_RESULTS = ("output", "outputs", "result", "results", "tools")

CALL_BLOCKS = ("server_tool_use", "mcp_tool_use")
_GEMINI_TOOLS = {"GOOGLE_SEARCH_WEB": "google_search", "GOOGLE_SEARCH_IMAGE": "google_search"}


def built_in_call(block: Json) -> BuiltInTool | None:
    kind = string(block.get("type"))
    if kind in CALL_ITEMS:
        return _item_call(block, CALL_ITEMS[kind])
    if kind in CALL_BLOCKS:
        return _hosted(block.get("id"), string(block.get("name")), block.get("input"))
    if (use := mapping(block.get("toolUse"))).get("type") == "server_tool_use":
        return _hosted(use.get("toolUseId"), string(use.get("name")), use.get("input"))
    if code := mapping(block.get("executableCode")):
        return _hosted(code.get("id"), "code_execution", {key: code[key] for key in code if key != "id"})
    if call := mapping(block.get("toolCall")):
        return _hosted(call.get("id"), _gemini_name(call), call.get("args"))
    return None


def built_in_answer(block: Json) -> ToolAnswer | None:
    kind = string(block.get("type"))
    if kind in CALL_ITEMS or kind in ANSWER_ITEMS:
        return _item_answer(block, kind)
    if kind.endswith("_tool_result"):
        id, content = string(block.get("tool_use_id")) or None, block.get("content")
        if code := mapping(content).get("error_code"):
            return ToolAnswer(id, None, code, True)
        readable = [{key: part[key] for key in part if key != "encrypted_content"} for part in mappings(content)]
        return ToolAnswer(id, None, readable or content, bool(block.get("is_error")))
    if ran := mapping(block.get("codeExecutionResult")):
        failed = ran.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
        result = ran.get("output") or (ran["outcome"] if failed else "")
        return ToolAnswer(string(ran.get("id")) or None, "code_execution", result, failed)
    if answer := mapping(block.get("toolResponse")):
        return ToolAnswer(string(answer.get("id")) or None, _gemini_name(answer), answer.get("response"))
    return None


def _hosted(id: Any, name: str, arguments: Any) -> HostedTool:
    return HostedTool(string(id) or None, name, tool_arguments(arguments))


def _gemini_name(part: Json) -> str:
    kind = string(part.get("toolType"))
    return _GEMINI_TOOLS.get(kind) or string(part.get("toolName")) or kind.lower()


def _item_id(item: Json) -> str | None:
    """An MCP call that had to be approved keeps the id under which it was first asked for."""
    return string(item.get("call_id") or item.get("approval_request_id") or item.get("id")) or None


def _item_call(item: Json, tool: str) -> BuiltInTool:
    name = string(item.get("name" if tool == "mcp" else "action")) if tool in ("mcp", "multi_agent") else tool
    whole = item.get("arguments") or mapping(item.get("action")) or item.get("operation")
    arguments = whole or {key: item[key] for key in _ARGUMENTS if item.get(key) is not None}
    in_a_container = mapping(item.get("environment")).get("type") == "container_reference"
    hosted = tool in _HOSTED or item["type"] == "program" or item.get("execution") == "server" or in_a_container
    return (HostedTool if hosted else BuiltInTool)(_item_id(item), name, tool_arguments(arguments))


def _item_answer(item: Json, kind: str) -> ToolAnswer | None:
    # A result's own id is not its call's, but for the local shell's.
    id = _item_id(item) if kind in CALL_ITEMS or kind == "local_shell_call_output" else string(item.get("call_id"))
    name, result = ANSWER_ITEMS.get(kind), next((item[key] for key in _RESULTS if item.get(key) is not None), None)
    if kind == "mcp_approval_request":
        return ToolAnswer(id, name, NOT_APPROVED, True)
    if item.get("error") or item.get("status") == "failed":
        return ToolAnswer(id or None, name, item.get("error") or result or "failed", True)
    if result and kind in ("image_generation_call", "computer_call_output"):
        result = _IMAGE
    return None if result is None and kind in CALL_ITEMS else ToolAnswer(id or None, name, result)
