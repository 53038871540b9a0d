"""Tell ADK's real tools from those that it uses for control, and run the interceptors on the real ones."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.function_tool import FunctionTool
from google.adk.workflow import FunctionNode

from entropy_core.sdk import TraceBuilder, call_mcp_tool, has_base, require_attributes

TRANSFER = "transfer_to_agent"


def is_task_agent(tool: object) -> bool:
    """Whether it stands for a sub-agent in task mode, which ADK starts with no tool callback."""
    return has_base(tool, "google.adk", "_TaskAgentTool")


def is_single_turn_agent(tool: object) -> bool:
    """Whether it stands for a sub-agent in single-turn mode."""
    return has_base(tool, "google.adk", "_SingleTurnAgentTool")


def is_tool_call(tool: BaseTool) -> bool:
    """Whether to record it as a tool. ADK also uses tools to transfer, to delegate and to give an answer."""
    kinds = ("_TaskAgentTool", "_SingleTurnAgentTool", "SetModelResponseTool", "FinishTaskTool")
    return tool.name != TRANSFER and not has_base(tool, "google.adk", *kinds)


def tool_names(parts: Iterable[Any]) -> set[str] | None:
    names = set()
    for part in parts:
        if isinstance(part, BaseToolset | FunctionNode):  # one lists its tools at run time; the other may run any agent
            return None
        if isinstance(part, BaseTool) and is_tool_call(part):
            names.add(part.name)
        elif isinstance(part, LlmAgent):
            names |= {FunctionTool(tool).name for tool in part.tools if callable(tool)}
    return names


def intercept_tool(tool: BaseTool, builder: Callable[[], TraceBuilder]) -> BaseTool:
    """A copy whose own work goes through the interceptors, after ADK has checked its arguments and approval.

    An exception from a plugin's callback would pass by the agent's ``on_tool_error_callback``.
    """
    if not is_tool_call(tool):
        return tool
    private = copy.copy(tool)

    def intercept(method: str, keyword: str) -> None:
        require_attributes(tool, method)
        run = getattr(tool, method)

        async def intercepted(**given: Any) -> Any:
            return await call(given[keyword], lambda: run(**given))

        vars(private)[method] = intercepted

    async def call(arguments: dict[str, Any], run: Callable[[], Any]) -> Any:
        if has_base(tool, "google.adk", "McpTool"):
            return await call_mcp_tool(builder(), tool.name, arguments, run, _mcp_failure)
        context = getattr(tool, "_context_param_name", None)
        return await builder().acall_tool(tool.name, {k: v for k, v in arguments.items() if k != context}, run)

    async def invoke(target: Any, arguments: dict[str, Any]) -> Any:
        assert isinstance(tool, FunctionTool)
        if target is not tool.func:  # it is the function that says whether approval is needed
            return await tool._invoke_callable(target, arguments)
        return await call(arguments, lambda: tool._invoke_callable(target, arguments))

    if isinstance(tool, FunctionTool):
        require_attributes(tool, "_invoke_callable", "_context_param_name")
        vars(private)["_invoke_callable"] = invoke
        intercept("_run_generator_as_node", "args_to_call")
    else:
        intercept("_run_async_impl" if has_base(tool, "google.adk", "BaseAuthenticatedTool") else "run_async", "args")
    return private


def _mcp_failure(text: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "isError": True}
