"""The bound agent: one ``_invoke``, and every way to call it."""

from __future__ import annotations

import asyncio
import warnings
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Protocol, SupportsIndex, runtime_checkable

from .._errors import AdapterError, EntropyWarning
from .._records.builder import TraceBuilder
from .._records.conversation import Conversation
from .._records.faults import ErrorKind
from .._records.fingerprint import definition_of
from .._records.run import AgentInput, AgentRun, StreamEvent, Trace
from .._records.values import private_copy
from .._runtime.loops import Home, block_on, run_on, stops_us
from .streaming import stream

active_builder: ContextVar[TraceBuilder | None] = ContextVar("entropy_builder", default=None)


@runtime_checkable
class AgentAdapter(Protocol):
    """Anything with ``async run(input)``. ``Suite`` passes it an ``AgentInput``."""

    async def run(self, input: Any) -> AgentRun: ...


class BaseAdapter(ABC):
    """An agent that can be run, traced and streamed. A subclass writes ``_invoke``."""

    name: str = ""
    isolated: bool = False
    """Whether trials share no state, so that they may run at once."""
    conversational: bool = False
    """Whether ``_invoke`` carries on from the earlier turns of ``builder.conversation``."""

    _agent: Any
    _traces_tools = False  # whether @traced_tool records here; a framework's own events would count it twice
    _blocking = False  # whether the agent is sync code, which runs in a thread
    _rebuild: tuple[Callable[..., Any], tuple[Any, ...]] | None = None  # how to get this agent in another process

    def __init__(self, name: str | None = None) -> None:
        self.name = name or type(self).__name__

    @abstractmethod
    async def _invoke(self, input_text: Any, /, **kwargs: Any) -> Trace:
        """Run the agent once. ``kwargs`` is the context. Let exceptions out: the events so far are kept."""

    def _create_builder(self, model: str = "") -> TraceBuilder:
        """The builder of the call in progress. ``model`` names the calls that do not name their own."""
        builder = active_builder.get()
        if builder is None or builder._owner is not self:
            return TraceBuilder(model)
        builder.model = model or builder.model
        return builder

    def _warn(self, message: str) -> None:
        """Say once, and in the notes of the results, that something cannot be isolated or seen."""
        if message not in self._notes:
            self._notes[message] = None
            warnings.warn(message, EntropyWarning, stacklevel=2)

    def _use_loop(self, loop: asyncio.AbstractEventLoop) -> None:
        """Run every call on this loop, for a client that is bound to it already."""
        self._home = Home(loop)

    def fingerprint(self) -> Mapping[str, Any]:
        """The parts that define the agent (prompt, model, tools), by name. Functions count by their code.

        A resumed run is refused if one has changed. Only digests are stored. Leave out keys, URLs and state.
        """
        return {"code and settings": definition_of(self)}

    def classify_error(self, exc: BaseException) -> ErrorKind | None:
        """The kind of an exception, such as ``"provider"``, or ``None`` to leave it to the usual rules."""
        return None

    def __call__(self, input: Any) -> AgentRun:
        """Run the agent and wait. A failure is returned in ``error``, with the events so far."""
        return block_on(self._home.claim(), self._call(input))[0]

    async def run(self, input: Any) -> AgentRun:
        """Run the agent. A failure is returned in ``error``, with the events so far."""
        return (await self._dispatch(input))[0]

    async def invoke(self, text: Any, **kwargs: Any) -> Trace:
        """Run the agent. A failure raises ``AdapterError``, with its cause and the partial ``trace``."""
        run, cause = await self._dispatch(AgentInput(text, kwargs))
        if run.error is not None:
            raise AdapterError(f"{self.name} failed: {run.error}", run) from cause
        return run

    def run_stream(self, input: Any) -> AsyncIterator[StreamEvent]:
        """Run the agent, and yield what happens as it happens. The last event, ``run_end``, holds the run."""
        return stream(lambda sink: self._dispatch(input, sink), input.query if isinstance(input, AgentInput) else input)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return self._rebuild or super().__reduce_ex__(protocol)

    @cached_property
    def _home(self) -> Home:
        return Home()

    @cached_property
    def _notes(self) -> dict[str, None]:
        return {}

    async def _dispatch(
        self, input: Any, sink: Callable[[StreamEvent], None] | None = None
    ) -> tuple[AgentRun, BaseException | None]:
        return await run_on(self._home.claim(asyncio.get_running_loop()), self._call(input, sink))

    async def _call(
        self, input: Any, sink: Callable[[StreamEvent], None] | None = None
    ) -> tuple[AgentRun, BaseException | None]:
        """One call that is a conversation of its own."""
        query, context = (input.query, input.context) if isinstance(input, AgentInput) else (input, {})
        builder = TraceBuilder("", private_copy(query), Conversation())
        builder._sink = sink
        try:
            return await self._execute(builder, query, context), builder._exception
        finally:
            await self._close(builder.conversation)

    async def _execute(self, builder: TraceBuilder, query: Any, context: Mapping[str, Any]) -> AgentRun:
        """One turn, on the agent's loop. Whatever the agent raises becomes the run's error."""
        builder._owner = self
        outer = active_builder.get()
        active_builder.set(builder)
        try:
            run = await self._invoke(query, **context)
            if not isinstance(run, AgentRun):
                raise TypeError(f"{type(self).__name__}._invoke returned {type(run).__name__}; return builder.build().")
        except BaseException as error:
            if stops_us(error):
                raise
            builder._exception = error
            builder.error = builder._classify(error, self.classify_error(error))
            run = builder.build()
        finally:
            if active_builder.get() is builder:  # the garbage collector ends an abandoned trial in any context
                active_builder.set(outer)
        if run.latency_ms is None:
            measured = builder.build()
            run = run.model_copy(update={"latency_ms": measured.latency_ms, "started_at": measured.started_at})
        return run

    async def _close(self, conversation: Conversation) -> None:
        try:
            await conversation._close()
        except Exception as error:  # the answer is in, and stands
            self._warn(f"Cleaning up after {self.name} raised {type(error).__name__}: {error}")
