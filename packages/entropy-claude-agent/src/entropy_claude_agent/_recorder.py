"""Record a turn from the SDK's messages: its tools always, and its model calls if the wire does not see them."""

import asyncio
from collections.abc import Callable, Collection
from itertools import takewhile
from typing import Any

import claude_agent_sdk as sdk

from entropy_core.sdk import PendingLLMCall, PendingToolCall, TraceBuilder, as_text

_LOOP_TURNS = 1000
_NO_MODEL = "<synthetic>"  # Claude Code wrote the message itself
_UNCOUNTED = "Claude Code counted tokens that none of its messages showed, such as a sub-agent's or a summary's."


class Recorder:
    def __init__(self, builder: TraceBuilder, control_tools: Collection[str], on_the_wire: Callable[[], bool]) -> None:
        self._builder, self._control_tools, self._on_the_wire = builder, control_tools, on_the_wire
        self._tools: dict[str, PendingToolCall] = {}
        self._ran: set[str] = set()
        self._asked: dict[str, tuple[str | None, asyncio.Event]] = {}  # each call's reply, and whether it has ended
        self._sub_agents: dict[str | None, dict[str, Any]] = {}  # by the id of the call that started each
        self.replies: dict[str | None, PendingLLMCall] = {}  # those that the wire did not see
        self._streamed: dict[str, Any] = {}  # the reply that is arriving
        self._output_tokens: int = builder.conversation.state.get("output_tokens", 0)  # Claude Code counts by session
        self.started = False
        self.api_error: str | None = None

    def take(self, message: object) -> None:
        if isinstance(message, sdk.SystemMessage):
            self.started |= message.subtype == "init"
        elif isinstance(message, sdk.StreamEvent) and message.parent_tool_use_id is None:
            self._take_event(message.event)
        elif isinstance(message, sdk.AssistantMessage):
            self._take_reply(message)
        elif isinstance(message, sdk.UserMessage):
            for block in message.content:
                if isinstance(block, sdk.ToolResultBlock) and block.tool_use_id in self._asked:
                    self._end_tool(block)

    async def tool_ran(self, event: Any, id: str | None, context: object) -> sdk.HookJSONOutput:
        """A hook. Only this tells a tool that ran and failed from one that was denied."""
        self._ran.add(id := event["tool_use_id"])
        for _ in range(_LOOP_TURNS):  # the message that shows the call may still be in the SDK's queue
            if id not in self._tools:
                await asyncio.sleep(0)
        if id not in self._tools and event["tool_name"] not in self._control_tools:  # a workflow's agents show none
            where: dict[str, Any] = {"agent": event.get("agent_type"), "branch": ("agents", event.get("agent_id", ""))}
            call = self._builder.start_tool_call(event["tool_name"], event["tool_input"], id=id, **where)
            call.fail(event["error"]) if "error" in event else call.finish(event.get("tool_response"))
        # The model is given a reply's results in the order of their ends, which no replay could repeat.
        for earlier in takewhile(lambda other: other != id, list(self._asked) if id in self._asked else ()):
            if self._asked[earlier][0] == self._asked[id][0]:
                await self._asked[earlier][1].wait()
        return {}

    def fail_model_call(self, error: Exception) -> None:
        if not self._on_the_wire():
            unfinished = (call for call in self.replies.values() if not call.done)
            (next(unfinished, None) or self._builder.start_llm_call()).fail(error)

    def finish(self, result: sdk.ResultMessage) -> None:
        builder = self._builder
        builder.conversation.state.update(session=result.session_id, output_tokens=self._output_tokens)
        builder.output = result.result if result.structured_output is None else result.structured_output
        builder.metadata["total_cost_usd"] = result.total_cost_usd
        if result.deferred_tool_use is not None:
            builder.stop_for_approval(result.deferred_tool_use.name)
        counted = sum(usage["outputTokens"] for usage in (result.model_usage or {}).values())
        if counted > self._output_tokens and not self._on_the_wire():
            builder.report_unseen(_UNCOUNTED)

    def _take_event(self, event: dict[str, Any]) -> None:
        if event["type"] == "message_start":
            reply = self._streamed = event["message"] | {"text": "", "usage": event["message"].get("usage") or {}}
            if not self._on_the_wire():
                self.replies[reply["id"]] = self._builder.start_llm_call(reply["model"])
        elif event["type"] == "content_block_delta" and (text := event["delta"].get("text")):
            self._streamed["text"] += text
            self._builder.emit_text(text)
        elif event["type"] == "message_delta" and (call := self.replies.get(self._streamed["id"])):
            given = (self._streamed["usage"], event.get("usage") or {})
            usage = {name: count for part in given for name, count in part.items() if count is not None}
            read, written = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
            self._output_tokens += (output := usage.get("output_tokens", 0))
            prompt, text = usage.get("input_tokens", 0) + read + written, self._streamed["text"]
            call.finish(text, input_tokens=prompt, output_tokens=output, cached_tokens=read, cache_write_tokens=written)

    def _take_reply(self, reply: sdk.AssistantMessage) -> None:
        """The SDK gives one message for each block of a reply, before the reply's usage is known."""
        where = self._sub_agents.get(reply.parent_tool_use_id, {})
        if reply.parent_tool_use_id is None:
            self.api_error = reply.error
        if not (reply.model == _NO_MODEL or reply.message_id in self.replies or self._on_the_wire()):
            self.replies[reply.message_id] = call = self._builder.start_llm_call(reply.model, **where)
            call.finish("".join(block.text for block in reply.content if isinstance(block, sdk.TextBlock)))
        for block in reply.content:
            if isinstance(block, sdk.ToolUseBlock) and block.name not in self._control_tools:
                self._start_tool(block, reply.message_id, where)

    def _start_tool(self, block: sdk.ToolUseBlock, reply: str | None, where: dict[str, Any]) -> None:
        step = self.replies[reply].step if reply in self.replies else None
        self._tools[block.id] = self._builder.start_tool_call(block.name, block.input, id=block.id, step=step, **where)
        self._asked[block.id] = reply, asyncio.Event()
        branch = (*where.get("branch", ()), f"agents of {reply}", block.id)
        self._sub_agents[block.id] = {"agent": as_text(block.input.get("subagent_type")) or None, "branch": branch}

    def _end_tool(self, block: sdk.ToolResultBlock) -> None:
        call, result = self._tools[block.tool_use_id], block.content
        self._asked[block.tool_use_id][1].set()
        if isinstance(result, list) and all(part.get("type") == "text" for part in result):
            result = "\n".join(part["text"] for part in result)
        if not block.is_error:
            return call.finish(result)
        text = as_text(result).removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
        call.fail(text if block.tool_use_id in self._ran else f"not run: {text}")
