"""Run one trial's agent, and record its tools. Every private attribute that we touch is here."""

from copy import copy
from typing import Any

from llama_index.core import llms
from llama_index.core.agent.workflow import AgentOutput, AgentStream, AgentWorkflow, ReActAgent, ToolCallResult
from llama_index.core.tools import FunctionTool, ToolOutput
from llama_index.core.workflow import Context, InputRequiredEvent

from entropy_core.sdk import (
    ChatImage,
    ChatMessage,
    TraceBuilder,
    has_base,
    private_copy,
    require_attributes,
    wrong_arguments,
)


class TrialAgent:
    """A copy of the agent with a ``Context``, which last through one trial's turns."""

    _builder: TraceBuilder  # of the turn in progress

    def __init__(self, agent: Any, state: dict[str, Any]) -> None:
        require_attributes(agent, "_call_tool")
        self._agent = copy(agent)
        self._agent.initial_state = private_copy(agent.initial_state) | state  # older versions share its lists
        self._team = agent.agents if isinstance(agent, AgentWorkflow) else {agent.name: agent}
        self._call_tool = self._agent._call_tool
        vars(self._agent)["_call_tool"] = self._record_tool
        self._context = Context(self._agent)

    async def take_turn(self, messages: list[ChatMessage], max_iterations: int | None, builder: TraceBuilder) -> None:
        """Run the agent on from its memory, and leave its answer in the builder."""
        self._builder = builder
        *history, last = map(_message, messages)
        if history and builder.conversation.turn:  # a history takes the place of the memory
            history = [*await (await self._context.store.get("memory")).aget_all(), *history]
        run = self._agent.run(user_msg=last, chat_history=history, ctx=self._context, max_iterations=max_iterations)
        try:
            async for event in run.stream_events():
                if isinstance(event, InputRequiredEvent):
                    return builder.stop_for_approval(event.get("prefix", None) or type(event).__name__)
                self._observe(event)
            builder.output = self._answer(await run)
            store = self._context.store
            if await store.get("num_iterations") >= await store.get("max_iterations"):
                builder.tags.append("forced_final_answer")
        finally:
            if not run.is_done():
                await run.cancel_run()

    def _observe(self, event: Any) -> None:
        if isinstance(event, AgentStream):
            delta = event.delta
            if isinstance(self._team.get(event.current_agent_name), ReActAgent):  # its thoughts are not the answer
                before = event.response[: len(event.response) - len(delta)]
                delta = _after_thoughts(event.response)[len(_after_thoughts(before)) :]
            self._builder.emit_text(delta)
        elif isinstance(event, ToolCallResult) and event.tool_output.content.startswith(
            f"Tool {event.tool_name} not found."
        ):
            self._builder.start_tool_call(event.tool_name, event.tool_kwargs).fail(event.tool_output.content)

    def _answer(self, output: AgentOutput) -> Any:
        if output.structured_response is None:
            return output.response.content or ""
        kind = self._agent.output_cls or self._team[output.current_agent_name].output_cls
        return (kind and output.get_pydantic_model(kind)) or output.structured_response

    async def _record_tool(self, context: Context, tool: Any, arguments: dict[str, Any]) -> Any:
        name, builder = tool.metadata.get_name(), self._builder
        agent = await context.store.get("current_agent_name", default=next(iter(self._team)))
        if name == "handoff":
            output = await self._call_tool(context, tool, arguments)
            if await context.store.get("next_agent", default=None) == (to := arguments.get("to_agent", "")):
                builder.add_message(agent, to, arguments.get("reason", ""), "handoff")
            return output

        async def run_function(**given: Any) -> Any:
            if refusal := wrong_arguments(tool.real_fn, **given):  # the framework does not check them
                builder.start_tool_call(name, arguments, agent=agent).fail(refusal)
                return await tool.async_fn(**given)
            with builder.running_tool(name, arguments, agent=agent) as call:
                result = await builder.acall_tool(name, arguments, lambda: tool.async_fn(**given))
                if error := _mcp_error(result):
                    call.fail(error)
                else:
                    call.finish(result)
            return result

        async def run_other_tool(**given: Any) -> ToolOutput:
            with builder.running_tool(name, arguments, agent=agent) as call:
                output = await builder.acall_tool(name, arguments, lambda: tool.acall(**given))
                if not isinstance(output, ToolOutput):  # an interceptor's
                    output = ToolOutput(content=str(output), tool_name=name, raw_input=given, raw_output=output)
                failed = output.is_error or _mcp_error(output.raw_output)
                (call.fail if failed else call.finish)(output.content)
            return output

        own = copy(tool)
        if isinstance(tool, FunctionTool):
            require_attributes(tool, "_async_fn")
            own._async_fn = run_function
        else:
            own.acall = run_other_tool
        return await self._call_tool(context, own, arguments)


def _mcp_error(result: Any) -> str | None:
    """An MCP server reports its tool's failure as a flag on the result, which the framework passes on as a success."""
    is_mcp = any(has_base(result, package, "CallToolResult") for package in ("mcp", "mcp_types"))
    if not (is_mcp and (getattr(result, "isError", False) or getattr(result, "is_error", False))):
        return None
    return "\n".join(block.text for block in result.content if block.type == "text") or "the server reported an error"


def _after_thoughts(text: str) -> str:
    return text.partition("Answer:")[2].lstrip()


def _message(message: ChatMessage) -> llms.ChatMessage:
    blocks = [_image(part) if isinstance(part, ChatImage) else llms.TextBlock(text=part) for part in message.parts]
    return llms.ChatMessage(role=message.role, blocks=blocks)


def _image(image: ChatImage) -> llms.ImageBlock:
    source: dict[str, Any] = {"url": image.url} if image.data is None else {"image": image.data}
    return llms.ImageBlock(**source, image_mimetype=image.media_type, detail=image.detail)
