"""Collect a run's events as they happen."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from time import perf_counter, time
from typing import Any, Generic, Literal, TypeVar

from .._errors import UsageError
from .conversation import Conversation
from .error import RunError, classify, describe
from .events import Event, LLMCall, Message, ToolCall
from .faults import ErrorKind
from .run import AgentRun, StreamEvent, trusted_run
from .values import as_text, private_copy

_Call = TypeVar("_Call", LLMCall, ToolCall)
_UNFINISHED = "the run ended before this call did"
_adding = threading.Lock()  # tools and SDK callbacks record from their own threads


class _Pending(Generic[_Call]):
    """A call that has its place in the trace and has not ended. Only its first ending counts."""

    def __init__(self, builder: TraceBuilder, call: _Call) -> None:
        self._builder, self._began = builder, perf_counter()
        self._call: _Call = call
        self._position, self._step = builder._place(self)
        self.done = False

    def _ended(self, fields: dict[str, Any]) -> _Call:
        elapsed = (perf_counter() - self._began) * 1000
        return type(self._call)(**{**self._call.__dict__, "latency_ms": elapsed, **fields})

    def _end(self, **fields: Any) -> None:
        if not self.done:
            self.done = True
            event = self._builder._events[self._position] = self._ended(fields)
            self._builder._emit(event)


class PendingLLMCall(_Pending[LLMCall]):
    """A model call in progress."""

    @property
    def step(self) -> int:
        """The ``step`` of the tool calls that it asks for."""
        return self._step

    def finish(
        self,
        output_text: str = "",
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cached_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        model: str | None = None,
        tool_call_ids: Iterable[str] = (),
    ) -> None:
        """End it with its reply. Tool calls later started with one of ``tool_call_ids`` get its step."""
        self._builder._steps.update(dict.fromkeys(tool_call_ids, self._step))
        if not input_tokens and not output_tokens:  # no call is free: SDKs report missing usage as zeros
            input_tokens = output_tokens = cached_tokens = cache_write_tokens = None
        self._end(
            model=model or self._call.model,
            output_text=output_text,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cached_tokens=cached_tokens,
            cache_write_tokens=cache_write_tokens,
        )

    def fail(self, error: BaseException | str) -> None:
        """End it with an error. Pass the exception itself, so that a provider's fault is known as one."""
        if isinstance(error, BaseException):
            self._builder._model_errors += ((self._position, error),)
        self._end(error=describe(error))


class PendingToolCall(_Pending[ToolCall]):
    """A tool call in progress."""

    def finish(self, result: Any = None) -> None:
        self._end(result=private_copy(result))

    def fail(self, error: BaseException | str) -> None:
        """End it with an error. Pass the exception itself, so that it is never taken for a provider's fault."""
        if isinstance(error, BaseException):
            self._builder._tool_errors += (error,)
        self._end(error=describe(error))


def tool_arguments(arguments: Any) -> dict[str, Any]:
    """Arguments from a mapping or JSON text. Anything else, such as broken JSON, is kept under ``input``."""
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments) if arguments.strip() else None
    if isinstance(arguments, Mapping):
        return {str(name): private_copy(value) for name, value in arguments.items()}
    return {} if arguments is None else {"input": private_copy(arguments)}


class TraceBuilder:
    """Makes one ``AgentRun``. Its methods may be called from any thread.

    Set ``output`` to the answer, or ``output_text`` if that is text.
    """

    # Defaults live on the class: a builder is made for every trial, and most touch few of these.
    output: Any = None
    error: RunError | None = None
    _owner: object = None
    _sink: Callable[[StreamEvent], None] | None = None
    _llm_calls = 0
    _model_errors: tuple[tuple[int, BaseException], ...] = ()
    _tool_errors: tuple[BaseException, ...] = ()
    _exception: BaseException | None = None

    def __init__(self, model: str = "", input: Any = None, conversation: Conversation | None = None) -> None:
        self.model, self.input = model, input
        self.conversation = conversation or Conversation()
        self.tags: list[str] = []
        self.metadata: dict[str, Any] = {}
        self._events: list[Event | _Pending[Any]] = []
        self._steps: dict[str, int] = {}
        self._started_at, self._began = time(), perf_counter()

    @property
    def input_text(self) -> str:
        return as_text(self.input)

    @input_text.setter
    def input_text(self, text: str) -> None:
        self.input = text

    @property
    def output_text(self) -> str:
        return as_text(self.output)

    @output_text.setter
    def output_text(self, text: str) -> None:
        self.output = text

    @property
    def streaming(self) -> bool:
        """Whether anyone listens to ``emit_text``."""
        return self._sink is not None

    def emit_text(self, delta: str) -> None:
        """Pass a piece of the model's text to ``run_stream`` as it arrives."""
        if delta and self._sink is not None:
            self._sink(StreamEvent("text_delta", delta))

    def add(self, event: Event) -> None:
        """Add an event that has ended."""
        if not isinstance(event, LLMCall | ToolCall | Message):
            raise UsageError(f"An event is an LLMCall, a ToolCall or a Message, not {type(event).__name__}.")
        if event.type == "llm_call" and not event.model and self.model:
            event = event.model_copy(update={"model": self.model})
        self._place(event)
        self._emit(event)

    def add_llm_call(self, call: LLMCall) -> None:
        self.add(call)

    def add_tool_call(self, call: ToolCall) -> None:
        self.add(call)

    def add_message(
        self,
        sender: str,
        recipient: str,
        text: str = "",
        kind: Literal["message", "handoff", "delegation"] = "message",
        *,
        step: int | None = None,
    ) -> None:
        self.add(Message(sender=sender, recipient=recipient, text=text, kind=kind, step=step, started_at=time()))

    def start_llm_call(self, model: str = "", input_text: str = "", *, agent: str | None = None) -> PendingLLMCall:
        """Give a model call its place in the trace, and start its clock."""
        call = LLMCall(model=model or self.model, input_text=input_text, agent=agent, started_at=time())
        return PendingLLMCall(self, call)

    def start_tool_call(
        self,
        name: str,
        arguments: Any = None,
        *,
        id: str | None = None,
        agent: str | None = None,
        step: int | None = None,
    ) -> PendingToolCall:
        """Give a tool call its place in the trace, and start its clock. ``arguments`` may be JSON text."""
        step = self._steps.get(id or "") if step is None else step
        call = ToolCall(
            name=name, arguments=tool_arguments(arguments), id=id, agent=agent, step=step, started_at=time()
        )
        return PendingToolCall(self, call)

    def stop_for_approval(self, what: str) -> None:
        """Say that the run stopped to ask a person about ``what``, and so has no answer."""
        self.error = RunError(type="ApprovalRequired", message=f"stopped for human approval: {what}", kind="approval")

    def build(self) -> AgentRun:
        """The run so far. Calls that are still open appear with an error."""
        events: tuple[Event, ...] = ()
        if self._events:
            events = tuple([e._ended({"error": _UNFINISHED}) if isinstance(e, _Pending) else e for e in self._events])
        run = trusted_run(self.input, self.output, events, (perf_counter() - self._began) * 1000, self._started_at)
        if self.error or self.tags or self.metadata:
            given = {"error": self.error, "tags": self.tags, "metadata": self.metadata}
            return AgentRun.model_validate(vars(run) | given)
        return run

    def _restart_clock(self) -> None:
        self._started_at, self._began = time(), perf_counter()

    def _place(self, entry: Event | _Pending[Any]) -> tuple[int, int]:
        """Append an entry. Gives its position among all events, and among the model calls."""
        with _adding:
            place = len(self._events), self._llm_calls
            self._llm_calls += isinstance(entry, LLMCall | PendingLLMCall)
            self._events.append(entry)
        return place

    def _emit(self, event: Event) -> None:
        if self._sink is not None:
            self._sink(StreamEvent(event.type, event))

    def _classify(self, error: BaseException, kind: ErrorKind | None) -> RunError:
        last = [e for position, e in self._model_errors if position == len(self._events) - 1]
        return classify(
            error,
            kind=kind,
            from_models=[e for _, e in self._model_errors],
            from_tools=self._tool_errors,
            last_model_error=last[0] if last else None,
        )
