"""Run the interceptors where a tool's own function is called: after its approval, and within its timeout."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

from pydantic_ai import ModelRetry, RunContext
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset
from pydantic_ai.toolsets.function import FunctionToolsetTool

from entropy_core.sdk import TraceBuilder, call_mcp_tool, has_base


@dataclass
class InterceptedToolset(WrapperToolset[Any]):
    builder: TraceBuilder

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if (intercepted := self._with_interceptors(name, tool)) is not None:
            return await self.wrapped.call_tool(name, tool_args, ctx, intercepted)
        run = partial(self.wrapped.call_tool, name, tool_args, ctx, tool)
        while hasattr(tool, "source_tool"):
            tool = tool.source_tool
        if has_base(server := _unwrapped(tool.toolset), "pydantic_ai", "MCPToolset"):
            return await call_mcp_tool(self.builder, name, tool_args, run, partial(_fail, server.tool_error_behavior))
        return await self.builder.acall_tool(name, tool_args, run)

    def _with_interceptors(self, name: str, tool: Any) -> Any:
        """A copy of a function's tool, through the toolsets that combine it with others. ``None`` for other tools."""
        if isinstance(tool, FunctionToolsetTool):

            async def call(arguments: dict[str, Any], ctx: RunContext[Any]) -> Any:
                return await self.builder.acall_tool(name, arguments, lambda: tool.call_func(arguments, ctx))

            return replace(tool, call_func=call)
        source = self._with_interceptors(name, tool.source_tool) if hasattr(tool, "source_tool") else None
        return source and replace(tool, source_tool=source)


def _unwrapped(toolset: Any) -> Any:
    return _unwrapped(toolset.wrapped) if isinstance(toolset, WrapperToolset) else toolset


def _fail(behavior: str, text: str) -> NoReturn:
    from fastmcp.exceptions import ToolError  # type: ignore[import-not-found,unused-ignore]

    raise {"retry": ModelRetry, "failed": ToolFailed}.get(behavior, ToolError)(text)
