"""ADK's model calls, tool calls and transfers as our events."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.genai import types

from entropy import AdapterError, PendingLLMCall, PendingToolCall, RunError, TraceBuilder, as_text, has_base

from ._content import request_text, text_of
from ._isolation import intercept_model, invocation_of, is_single_turn_agent, is_task_agent

_TRANSFER = "transfer_to_agent"
# Seen alone, an HTTP client's error could be a tool's, so RunError.from_exception does not blame the provider.
_DROPPED = {"TransportError", "ClientConnectionError", "ClientPayloadError", "ConnectionError", "TimeoutError"}


class Recorder(BasePlugin):
    """Records one turn. It must be the first plugin, since one that answers a callback hides it from the rest."""

    def __init__(self, builder: TraceBuilder, max_model_calls: int) -> None:
        super().__init__(name="entropy_recorder")
        self.fatal: Exception | None = None  # ends the turn, even if ADK or a callback has caught it
        self.not_sent: dict[object, str] = {}  # requests that never reached a model, and whose they were
        self._builder, self._max_model_calls, self._llm_calls = builder, max_model_calls, 0
        self._steps: dict[tuple[str, str | None, str], int] = {}
        self._requests: dict[str, LlmRequest] = {}
        self._tools: dict[object, PendingToolCall] = {}
        self._model_errors: dict[str, Exception] = {}

    async def before_model_callback(self, *, callback_context: Any, llm_request: LlmRequest) -> None:
        caller, agent, ticket = _caller(callback_context), callback_context.agent_name, object()
        self._steps.pop(caller, None)
        self._requests[agent], self.not_sent[ticket] = llm_request, agent

        def started(call: PendingLLMCall) -> None:
            self._steps[caller] = call.step
            self.not_sent.pop(ticket, None)

        intercept_model(callback_context, lambda model: RecordedModel(model, self, agent, started))

    def start_llm_call(self, request: LlmRequest, agent: str | None) -> PendingLLMCall:
        self._llm_calls += 1
        if self._llm_calls > self._max_model_calls:
            self.fatal = AdapterError(
                f"The agent was stopped after {self._max_model_calls} model calls in one turn. "
                "If it needs more, pass max_model_calls= to from_google_adk."
            )
        if self.fatal is not None:
            raise self.fatal
        return self._builder.start_llm_call(_bare(request.model), request_text(request), agent=agent)

    async def on_model_error_callback(self, *, callback_context: Any, llm_request: LlmRequest, error: Any) -> None:
        self._model_errors[callback_context.agent_name] = error

    async def before_tool_callback(self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Any) -> None:
        if is_task_agent(tool) or has_base(tool, "google.adk", "SetModelResponseTool", "FinishTaskTool"):
            return
        if is_single_turn_agent(tool):
            self._delegate(tool_context.agent_name, tool.name, tool_args, self._steps.get(_caller(tool_context)))
        elif tool.name != _TRANSFER:
            self._tools[tool_context] = self._start_tool(tool, tool_args, tool_context)

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Any, result: Any
    ) -> None:
        if is_single_turn_agent(tool) and str(result).startswith("Error running sub-agent"):
            self._surface_outage(tool.name)
        call = self._tools.pop(tool_context, None)
        if refusal := _refusal(tool, result):
            if call is None and (isinstance(tool, AgentTool) or tool.name == _TRANSFER):
                call = self._start_tool(tool, tool_args, tool_context)
        elif tool_context.actions.requested_tool_confirmations or tool_context.actions.requested_auth_configs:
            refusal = "it waits for a person's approval"
        if call is not None:
            call.fail(refusal) if refusal else call.finish(result)

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Any, error: Exception
    ) -> None:
        if tool_context in self._tools:
            self._tools.pop(tool_context).fail(error)
        elif tool.name == _TRANSFER:  # the agent has nobody to transfer to
            self._start_tool(tool, tool_args, tool_context).fail(error)

    async def on_event_callback(self, *, invocation_context: Any, event: Event) -> None:
        if event.partial:
            return
        if request := self._requests.get(event.author):
            for call in event.get_function_calls():
                if call.name and is_task_agent(request.tools_dict.get(call.name)):
                    step = self._steps.get((event.invocation_id, event.branch, event.author))
                    self._delegate(event.author, call.name, call.args or {}, step)
        if target := event.actions.transfer_to_agent:
            self._builder.add_message(event.author, target, event.actions.transfer_reason or "", kind="handoff")

    def _start_tool(self, tool: BaseTool, arguments: dict[str, Any], context: Any) -> PendingToolCall:
        agent = context.agent_name if invocation_of(context).agent else None  # a workflow's tool node has none
        step = self._steps.get(_caller(context))
        return self._builder.start_tool_call(tool.name, arguments, id=context.function_call_id, agent=agent, step=step)

    def _delegate(self, sender: str, recipient: str, arguments: dict[str, Any], step: int | None) -> None:
        task = arguments["request"] if arguments.keys() == {"request"} else arguments
        self._builder.add_message(sender, recipient, as_text(task), kind="delegation", step=step)

    def _surface_outage(self, agent: str) -> None:
        """An answer given without the sub-agent would count the provider's fault against the agent."""
        error = self._model_errors.pop(agent, None)
        if error is not None:
            dropped = any(cls.__name__ in _DROPPED for cls in type(error).__mro__)
            if dropped or RunError.from_exception(error).kind != "agent":
                self.fatal = error


class RecordedModel:
    """Stands in for a model, and records each call of it."""

    def __init__(
        self,
        model: Any,
        recorder: Recorder,
        agent: str | None = None,
        started: Callable[[PendingLLMCall], None] = lambda call: None,
    ) -> None:
        self._model, self._recorder, self._agent, self._started = model, recorder, agent, started

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        call = self._recorder.start_llm_call(llm_request, self._agent)
        self._started(call)
        usage, text = None, ""
        # ADK runs tools as soon as it has a whole response, so those wait until the call is known to have ended.
        held: list[LlmResponse] = []
        try:
            async with aclosing(self._model.generate_content_async(llm_request, stream=stream)) as responses:
                async for response in responses:
                    usage = response.usage_metadata or usage  # each piece of a stream has the count so far
                    held.append(response)
                    if not response.partial:
                        text += text_of(response.content)
                    while response.partial and held:
                        yield held.pop(0)
        except Exception as error:
            call.fail(error)
            raise
        call.finish(text, model=_bare(llm_request.model), **_tokens(usage))
        for response in held:
            yield response


def _caller(context: Any) -> tuple[str, str | None, str]:
    """One agent at work, whose model calls and tool calls take turns."""
    invocation = invocation_of(context)
    return invocation.invocation_id, invocation.branch, context.agent_name


def _bare(model: str | None) -> str:
    return (model or "").rpartition("/")[2]


def _tokens(usage: types.GenerateContentResponseUsageMetadata | None) -> dict[str, Any]:
    if usage is None:
        return {}
    read, written = usage.prompt_token_count, None
    if read is not None:
        read += usage.tool_use_prompt_token_count or 0
    # Thinking is billed as output. Gemini counts it apart from the reply and some models within it; the total is safe.
    if read is not None and (usage.total_token_count or -1) >= read + (usage.candidates_token_count or 0):
        written = (usage.total_token_count or 0) - read
    elif usage.candidates_token_count is not None:
        written = usage.candidates_token_count + (usage.thoughts_token_count or 0)
    return {
        "input_tokens": read,
        "output_tokens": written,
        "cached_tokens": usage.cached_content_token_count,
        "cache_write_tokens": getattr(usage, "cache_creation_input_tokens", None),
    }


def _refusal(tool: BaseTool, result: Any) -> str | None:
    """The failures that ADK returns and does not raise: bad arguments, and an MCP tool's error."""
    if not isinstance(result, dict):
        return None
    error = result.get("error")
    if isinstance(error, str) and error.startswith(f"Invoking `{tool.name}()` failed"):
        return error
    if has_base(tool, "google.adk", "McpTool") and (error or result.get("isError") or result.get("is_error")):
        return as_text(error or result.get("content")) or "the MCP tool failed"
    return None
