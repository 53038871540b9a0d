"""Record PydanticAI's model requests and tool calls."""

import copy
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, Self

from pydantic_ai import RunContext
from pydantic_ai.agent import AgentRunResult
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, SkipToolExecution, ToolFailedError, ToolRetryError
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    NativeToolCallPart,
    NativeToolReturnPart,
    RetryPromptPart,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
)
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset

from entropy_core.sdk import PendingLLMCall, PendingToolCall, TraceBuilder, as_text

from ._intercepting import InterceptedToolset

_UNSEEN = (
    "A capability or model wrapper of the agent, such as a cache, answered without a request to the model. "
    "Those answers have no model call or tokens in the trace, and may repeat another trial's."
)


class Recorder(AbstractCapability[Any]):
    """Records one run of one agent."""

    def __init__(self, builder: TraceBuilder, warn: Callable[[str], None]) -> None:
        self._builder, self._warn = builder, warn
        self._agent: str | None = None
        self._replies = self._step = 0
        self._asked: dict[str, ToolCallPart] = {}  # calls that the model asked for and that have not ended
        self._started: dict[str, PendingToolCall] = {}
        self.deferred: list[str] = []
        """The tools that were still to be run when the run ended."""

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_model(self, model: Model) -> Model:
        if not isinstance(model, FallbackModel):
            return _RecordedModel(model, self)
        fallback = copy.copy(model)  # each model that it tries is a call
        fallback.models = [self.get_wrapper_model(inner) for inner in model.models]
        return fallback

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any] | None:
        return InterceptedToolset(toolset, self._builder) if self._builder.intercepts_tools else None

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> AgentRunResult[Any]:
        self._agent = ctx.agent.name if ctx.agent else None
        try:
            result: AgentRunResult[Any] = await handler()
        except Exception as error:
            self.deferred = [call.tool_name for call in self._asked.values()]
            if "DeferredToolRequests" not in str(error):
                for call in list(self._asked.values()):
                    self._end(call).fail(f"not run: {error.__cause__ or error}")
            raise
        else:
            messages = result.new_messages()
            self._record_unstarted(messages)
            if sum(isinstance(message, ModelResponse) for message in messages) > self._replies:
                self._warn(_UNSEEN)
            return result
        finally:
            for pending in self._started.values():
                pending.fail("the run stopped before this call was approved or had ended")

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> ModelResponse:
        self._record_unstarted(request_context.messages)
        response: ModelResponse = await handler(request_context)
        outputs = {tool.name for tool in request_context.model_request_parameters.output_tools}
        self._asked = {call.tool_call_id: call for call in response.tool_calls if call.tool_name not in outputs}
        return response

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        self._started[call.tool_call_id] = self._started.get(call.tool_call_id) or self._start(call)
        try:
            with self._builder.lane(f"reply {self._step}", call.tool_call_id):  # the calls of one reply run at once
                result = await handler(args)
        except (ApprovalRequired, CallDeferred):  # it may yet be run again, as the same call
            raise
        except SkipToolExecution as skip:
            self._end(call).finish(skip.result)
            raise
        except Exception as error:
            wrapped = isinstance(error, ToolRetryError | ToolFailedError)
            self._end(call).fail(error.__cause__ or error if wrapped else error)
            raise
        self._end(call).finish(result.return_value if isinstance(result, ToolReturn) else result)
        return result

    async def on_tool_execute_error(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, error: Exception
    ) -> Any:
        self._started[call.tool_call_id].fail(error)  # before another capability turns it into a result
        raise error

    def start_request(self, model: str, messages: list[ModelMessage]) -> PendingLLMCall:
        self._record_unstarted(messages)
        return self._builder.start_llm_call(model, agent=self._agent)

    def finish_request(self, call: PendingLLMCall, response: ModelResponse, parameters: ModelRequestParameters) -> None:
        self._replies, self._step = self._replies + 1, call.step
        outputs = {tool.name for tool in parameters.output_tools}
        answers = (as_text(part.args) for part in response.tool_calls if part.tool_name in outputs)
        call.finish(
            response.text or next(answers, ""),
            input_tokens=response.usage.input_tokens,
            output_tokens=response.usage.output_tokens,
            cached_tokens=response.usage.cache_read_tokens,
            cache_write_tokens=response.usage.cache_write_tokens or None,
            tool_call_ids=[p.tool_call_id for p in response.parts if isinstance(p, ToolCallPart | NativeToolCallPart)],
        )
        for asked, returned in response.native_tool_calls:
            _report(self._start(asked), returned)

    def _start(self, call: ToolCallPart | NativeToolCallPart) -> PendingToolCall:
        return self._builder.start_tool_call(call.tool_name, call.args, id=call.tool_call_id, agent=self._agent)

    def _end(self, call: ToolCallPart) -> PendingToolCall:
        self._asked.pop(call.tool_call_id, None)
        return self._started.pop(call.tool_call_id, None) or self._start(call)

    def _record_unstarted(self, messages: Sequence[ModelMessage]) -> None:
        """Record the calls that reached no hook, such as unknown tools, from what the model is told of them."""
        if not self._asked or not messages:
            return
        for part in messages[-1].parts:
            if isinstance(part, ToolReturnPart | RetryPromptPart) and (call := self._asked.get(part.tool_call_id)):
                if isinstance(part, ToolReturnPart) and _was_skipped(part):  # the answer came with it
                    del self._asked[part.tool_call_id]
                else:
                    _report(self._end(call), part)


def _was_skipped(part: ToolReturnPart) -> bool:
    """Whether a tool was skipped because the answer came with it. Before version 2.80, only the text says so."""
    return part.outcome == "skipped" or as_text(part.content).startswith("Tool not executed - a final result")


def _report(call: PendingToolCall, part: ToolReturnPart | NativeToolReturnPart | RetryPromptPart) -> None:
    if not isinstance(part, RetryPromptPart) and part.outcome == "success":
        call.finish(part.content)
    else:
        call.fail(as_text(part.content))


class _RecordedModel(WrapperModel):
    def __init__(self, wrapped: Model, recorder: Recorder) -> None:
        super().__init__(wrapped)
        self._recorder = recorder

    # The run opens and closes the model itself. Doing so for each request would close a client that trials share.
    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        return None

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        with self._recorder.start_request(self.model_name, messages) as call:
            response = await super().request(messages, model_settings, model_request_parameters)
        self._recorder.finish_request(call, response, model_request_parameters)
        return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        with self._recorder.start_request(self.model_name, messages) as call:
            async with super().request_stream(
                messages, model_settings, model_request_parameters, run_context
            ) as stream:
                yield stream
        self._recorder.finish_request(call, stream.get(), model_request_parameters)
