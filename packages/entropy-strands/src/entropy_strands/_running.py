"""Run one trial's agent, and record its tools."""

import inspect
from collections.abc import AsyncGenerator, Callable
from functools import partial
from typing import Any

from strands import Agent
from strands.hooks import AfterToolCallEvent
from strands.middleware import ExecuteToolContext, ExecuteToolStage, MiddlewareNext, ToolResultEvent
from strands.tools.decorator import DecoratedFunctionTool
from strands.types.tools import ToolResultStatus

from entropy_core.sdk import (
    AdapterError,
    ChatImage,
    TraceBuilder,
    UsageError,
    as_chat,
    as_text,
    call_mcp_tool,
    has_base,
    run_in_thread,
)

from ._isolation import copy_of, team, with_function

_Next = MiddlewareNext[ExecuteToolContext, Any]
_UNFINISHED = ("cancelled", "checkpoint", "limit_")


def split_input(input: Any) -> tuple[list[Any], list[Any]]:
    """What the input adds to the system prompt, and its other messages, as Strands writes them."""
    messages = as_chat(input)
    system = [{"text": message.text} for message in messages if message.role == "system"]
    return system, [{"role": m.role, "content": [*map(_block, m.parts)]} for m in messages if m.role != "system"]


class TrialAgent:
    """A copy of the agent, which lasts through one trial's turns."""

    _builder: TraceBuilder  # of the turn in progress

    def __init__(self, agent: Agent) -> None:
        self._agent = copy_of(agent)
        for member in dict.fromkeys(team(self._agent)):
            member.add_middleware(ExecuteToolStage, self._record_tool)
            member.add_hook(self._record_refusal, AfterToolCallEvent)

    async def take_turn(self, input: Any, context: dict[str, Any], builder: TraceBuilder) -> None:
        """Run the agent on from its messages, and leave its answer in the builder."""
        self._builder, agent = builder, self._agent
        system, messages = split_input(input)
        if system:
            agent.system_prompt = [*(agent.system_prompt_content or ()), *system]
        async for event in agent.stream_async(messages, invocation_state=dict(context)):
            builder.emit_text(event.get("data", ""))
        result = event["result"]
        if result.interrupts:
            builder.stop_for_approval(", ".join(interrupt.name for interrupt in result.interrupts))
        elif result.stop_reason.startswith(_UNFINISHED):
            raise AdapterError(f"The agent stopped before it had an answer ({result.stop_reason}).")
        else:
            builder.output = result.structured_output or str(result).removesuffix("\n")

    async def _record_tool(self, context: ExecuteToolContext, run: _Next) -> AsyncGenerator[Any, None]:
        use, builder = context.tool_use, self._builder
        if has_base(context.tool, "strands", "StructuredOutputTool"):  # it is the answer, and no tool
            events = [event async for event in run(context)]
        else:
            with builder.running_tool(use["name"], use["input"], id=use["toolUseId"], agent=context.agent.name) as call:
                events = await self._run_tool(context, run)
                if not isinstance(last := events[-1], ToolResultEvent):
                    call.fail("not run: it waits for approval")
                elif last.tool_result["status"] == "error":
                    call.fail(last.exception or as_text(_result(last)))
                else:
                    call.finish(_result(last))
        for event in events:
            yield event

    async def _run_tool(self, context: ExecuteToolContext, run: _Next) -> list[Any]:
        """The events of a tool's run, of which the last is its result."""
        builder, tool, use = self._builder, context.tool, context.tool_use

        async def run_function(function: Callable[..., Any], /, **arguments: Any) -> Any:
            return await builder.acall_tool(use["name"], use["input"], lambda: _last_value(function, arguments))

        if builder.intercepts_tools and isinstance(tool, DecoratedFunctionTool):
            context = context.replace(tool=with_function(tool, run_function))
        elif builder.intercepts_tools and tool is not None:
            return await self._intercept_whole(context, run)
        return [event async for event in run(context)]

    async def _intercept_whole(self, context: ExecuteToolContext, run: _Next) -> list[Any]:
        """Intercept a tool that has no function to wrap, and word an exception as that kind of tool does."""
        builder, use = self._builder, context.tool_use
        events: list[Any] = []

        async def run_whole() -> Any:
            events.extend([event async for event in run(context)])
            return _result(events[-1]) if isinstance(events[-1], ToolResultEvent) else None

        def answer(value: Any, status: ToolResultStatus) -> Any:
            content: Any = [{"text": as_text(value)}]
            events[-1:] = [ToolResultEvent({"toolUseId": use["toolUseId"], "status": status, "content": content})]
            return value

        try:
            if has_base(context.tool, "strands", "MCPAgentTool"):
                fail = partial(answer, status="error")
                given = await call_mcp_tool(builder, use["name"], use["input"], run_whole, fail)
            else:
                given = await builder.acall_tool(use["name"], use["input"], run_whole)
        except Exception as error:
            if context.tool is None or context.tool.tool_type != "agent":
                raise
            given = answer(f"Agent error: {error}", "error")
        if not events or (isinstance(events[-1], ToolResultEvent) and given != _result(events[-1])):
            answer(given, "success")
        return events

    def _record_refusal(self, event: AfterToolCallEvent) -> None:
        if event.cancel_message is not None:
            use = event.tool_use
            call = self._builder.start_tool_call(use["name"], use["input"], id=use["toolUseId"], agent=event.agent.name)
            call.fail(f"not run: {event.cancel_message}")


async def _last_value(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """Run a ``@tool``'s function, be it sync, async or an async generator."""
    result = await run_in_thread(function, **arguments)
    result = await result if inspect.isawaitable(result) else result
    return [value async for value in result][-1] if inspect.isasyncgen(result) else result


def _result(event: ToolResultEvent) -> Any:
    values = [block.get("text", block.get("json", block)) for block in event.tool_result["content"]]
    return values[0] if len(values) == 1 else values


def _block(part: str | ChatImage) -> dict[str, Any]:
    if isinstance(part, str):
        return {"text": part}
    if part.media_type is None:
        raise UsageError("Strands takes an image's data and not its address. Give the image as a data: URL.")
    return {"image": {"format": part.media_type.removeprefix("image/"), "source": {"bytes": part.data}}}
