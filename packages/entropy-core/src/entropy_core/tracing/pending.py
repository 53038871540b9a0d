"""Calls that have their place in a trace and have not ended."""

from __future__ import annotations

from collections.abc import Iterable
from contextvars import ContextVar
from time import perf_counter, time
from typing import Any, Generic, Protocol, Self, TypeVar

from ..records.error import describe
from ..records.events import Event, LLMCall, ToolCall
from ..text.values import private_copy

_Call = TypeVar("_Call", LLMCall, ToolCall)


class _Builder(Protocol):
    """What a pending call needs of its ``TraceBuilder``."""

    _events: list[Event | Pending[Any]]
    _steps: dict[str, int]
    _model_errors: tuple[tuple[int, BaseException], ...]
    _tool_errors: tuple[BaseException, ...]

    def _place(self, entry: Event | Pending[Any]) -> tuple[int, int]: ...

    def _emit(self, event: Event) -> None: ...


class Pending(Generic[_Call]):
    """A call that has its place in the trace and has not ended. Only its first ending counts."""

    def __init__(self, builder: _Builder, call: _Call) -> None:
        self._builder, self._began = builder, perf_counter()
        if call.started_at is not None:
            # Count from its own start, so that a pause since then, as for garbage collection, is part of the call.
            self._began -= max(time() - call.started_at, 0.0)
        self._call: _Call = call
        self._position, self._step = builder._place(self)
        self.done = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self: Any, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            self.fail(error)

    def _ended(self, fields: dict[str, Any]) -> _Call:
        elapsed = (perf_counter() - self._began) * 1000
        return type(self._call)(**{**self._call.__dict__, "latency_ms": elapsed, **fields})

    def _end(self, **fields: Any) -> None:
        if not self.done:
            self.done = True
            event = self._builder._events[self._position] = self._ended(fields)
            self._builder._emit(event)


class PendingLLMCall(Pending[LLMCall]):
    """A model call in progress.

    ``TraceBuilder.start_llm_call`` gives it. Only its first ending counts. In a ``with``, an exception fails it.
    If a request goes over the wire while it is open, the wire's prompt, reply and usage replace those given here.

    Args:
        builder: The builder whose trace holds it.
        call: What is known of it at its start.
    """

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
        """End it with its reply. Leave out any usage that is unknown; no tokens at all counts as unknown too.

        Give this call's own tokens, and not a running total.

        Args:
            output_text: The text of the reply.
            input_tokens: The size of the prompt, with the cached part. Anthropic reports that apart, so add it.
            output_tokens: The size of the reply.
            cached_tokens: How many of the input tokens were read from the provider's cache.
            cache_write_tokens: How many were written to it.
            model: The model's name, if it was not known at the start.
            tool_call_ids: The ids of the tool calls that it asks for. Those later started with one of them get its
                step.
        """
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
        """End it with an error.

        Args:
            error: The exception itself if you have it, so that a provider's fault is known as one.
        """
        if isinstance(error, BaseException):
            self._builder._model_errors += ((self._position, error),)
        self._end(error=describe(error))


open_calls: ContextVar[tuple[PendingLLMCall, ...]] = ContextVar("entropy_open_calls", default=())
"""The model calls that were started in this context, innermost first. Some may have ended since."""


class PendingToolCall(Pending[ToolCall]):
    """A tool call in progress.

    ``TraceBuilder.start_tool_call`` gives it. Only its first ending counts. In a ``with``, an exception fails it.

    Args:
        builder: The builder whose trace holds it.
        call: What is known of it at its start.
    """

    def finish(self, result: Any = None) -> None:
        """End it with its result.

        Args:
            result: What the tool returned. A copy is kept.
        """
        self._end(result=private_copy(result))

    def fail(self, error: BaseException | str) -> None:
        """End it with an error.

        Args:
            error: The exception itself if you have it, so that it is never taken for a provider's fault.
        """
        if isinstance(error, BaseException):
            self._builder._tool_errors += (error,)
        self._end(error=describe(error))
