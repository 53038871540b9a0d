"""Send the tools' runs through the interceptors, also those of a crew that a flow builds as it runs.

CrewAI swallows an exception from a hook and runs the tool anyway. So the tool's function is replaced, just before each
call, in the tables that CrewAI makes anew for each task.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from crewai import Crew
from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.tools.agent_tools.base_agent_tools import BaseAgentTool
from crewai.tools.base_tool import Tool
from crewai.tools.mcp_native_tool import MCPNativeTool
from crewai.tools.tool_failure import ToolFailure, ToolFailureReason
from crewai.tools.tool_usage import ToolUsage
from crewai.utilities.string_utils import sanitize_tool_name

from entropy_core.sdk import TraceBuilder, call_mcp_tool, require_attributes

# Each of these makes CrewAI add tools when it runs.
_SOURCES_OF_TOOLS = ("mcps", "apps", "memory", "skills", "multimodal", "allow_code_execution", "a2a")


def tool_names(subject: Any) -> set[str] | None:
    if isinstance(subject, Crew) and not subject.before_kickoff_callbacks:
        owners = [subject, *subject.agents, *subject.tasks, *(task.agent for task in subject.tasks)]
    elif isinstance(subject, BaseAgent):
        owners = [subject]
    else:  # a flow or a callback may build any crew
        return None
    if any(getattr(owner, source, None) for owner in owners for source in _SOURCES_OF_TOOLS):
        return None
    tools = [tool for owner in owners for tool in getattr(owner, "tools", None) or ()]
    return {sanitize_tool_name(tool.name) for tool in tools if not isinstance(tool, BaseAgentTool)}


def intercept_tool(builder: TraceBuilder, source: Any, name: str) -> None:
    """``source`` is about to run the tool ``name``: an executor with native calls, or one that reads them from text."""
    if isinstance(source, ToolUsage):
        for tool in source.tools:
            if sanitize_tool_name(tool.name) == name:
                tool.func = _intercepted(builder, name, tool.func)
    elif run := getattr(source, "_available_functions", {}).get(name):
        tool = run.__self__
        require_attributes(tool, "_claim_usage")
        # The copy checks the arguments as the tool does, and counts its uses on the tool itself.
        private, function = copy.copy(tool), "func" if isinstance(tool, Tool) else "_run"
        vars(private)[function] = _intercepted(builder, name, getattr(tool, function))
        vars(private)["_claim_usage"] = tool._claim_usage
        source._available_functions[name] = private.run


def _intercepted(builder: TraceBuilder, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    own = getattr(function, "entropy_intercepts", function)  # an earlier call has replaced it already
    tool = getattr(own, "__self__", None)
    intercepted: Any = (
        _on_a_server(builder, name, tool) if isinstance(tool, MCPNativeTool) else builder.wrap_tool(name, own)
    )
    intercepted.entropy_intercepts = own
    return intercepted  # type: ignore[no-any-return]


def _on_a_server(builder: TraceBuilder, name: str, tool: MCPNativeTool) -> Callable[..., Any]:
    """An MCP server's failure is a result, and not an exception."""

    def report_failure(text: str) -> ToolFailure:
        details = {"server": tool.server_name, "tool": tool.original_tool_name}
        text = text.replace(name, tool.original_tool_name, 1)  # the server knows it by its own name
        return ToolFailure(message=text, reason=ToolFailureReason.MCP_ERROR, details=details)

    def run_async(**arguments: Any) -> Any:
        return call_mcp_tool(builder, name, arguments, lambda: tool._run_async(**arguments), report_failure)

    require_attributes(tool, "_run_async")
    private = copy.copy(tool)
    vars(private)["_run_async"] = run_async
    return partial(private._run)
