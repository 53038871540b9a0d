"""Send the runs of AgentChat's tools through the interceptors."""

from collections.abc import AsyncIterator, Mapping
from functools import partial
from typing import Any, NoReturn

from autogen_core.tools import BaseTool, TextResultContent, ToolResult

from entropy_core.sdk import TraceBuilder, as_text, call_mcp_tool, has_base

from .._recorder import Recorder


async def run_intercepted(
    builder: TraceBuilder, name: str, tool: Any, args: Mapping[str, Any], *more: Any, **options: Any
) -> Any:
    """Run a tool. Arguments that do not fit fail first, as they do before the tool's own function is called."""
    tool.args_type().model_validate(args)
    run = partial(tool.run_json, args, *more, **options)
    if not has_base(tool, "autogen_ext", "McpToolAdapter"):
        return await builder.acall_tool(name, args, run)

    def report_failure(text: str) -> NoReturn:
        from mcp.types import TextContent

        raise Exception(tool.return_value_as_string([TextContent(type="text", text=text)]))  # as the tool itself does

    return await call_mcp_tool(builder, name, args, run, report_failure)


async def stream_intercepted(
    builder: TraceBuilder, name: str, tool: Any, args: Mapping[str, Any], *more: Any, **options: Any
) -> AsyncIterator[Any]:
    """The same for a tool that streams, as an ``AgentTool`` does. Its events wait until it has its result."""
    events: list[Any] = []

    async def run() -> Any:
        async for event in tool.run_json_stream(args, *more, **options):
            events.append(event)
        return events.pop()

    tool.args_type().model_validate(args)
    result = await builder.acall_tool(name, args, run)
    for item in (*events, result):
        yield item


def result_text(tool: Any, result: Any) -> str:
    """What the model is told. A tool's own way to say it may fail on a result that an interceptor gave."""
    kind = tool.return_type()
    fits = not isinstance(kind, type) or kind is Any or issubclass(type(result), kind)
    return str(tool.return_value_as_string(result)) if fits else BaseTool.return_value_as_string(tool, result)


class InterceptedWorkbench:
    """A workbench that runs its tools elsewhere. Such a one gives a failure as a result, and does not raise."""

    def __init__(self, workbench: Any, recorder: Recorder) -> None:
        self.intercepted, self._recorder = workbench, recorder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.intercepted, name)

    async def call_tool(self, name: str, arguments: Mapping[str, Any] | None = None, **options: Any) -> Any:
        builder = self._recorder.builder
        run = partial(self.intercepted.call_tool, name, arguments, **options)
        if not builder.intercepts_tools:
            return await run()

        def failure(text: str) -> ToolResult:
            return ToolResult(name=name, result=[TextResultContent(content=text)], is_error=True)

        try:
            if has_base(self.intercepted, "autogen_ext", "McpWorkbench"):
                result = await call_mcp_tool(builder, name, arguments, run, failure)
            else:
                result = await builder.acall_tool(name, arguments, run)
        except Exception as error:
            return failure(str(error))
        if isinstance(result, ToolResult):
            return result
        return ToolResult(name=name, result=[TextResultContent(content=as_text(result))])
