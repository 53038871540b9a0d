"""All the model calls of one attempt at a trial."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Hashable
from contextvars import ContextVar
from time import time
from types import MappingProxyType
from typing import Any, NamedTuple, cast

from .._records.events import LLMCall
from .._records.exchange import Caller, Exchange
from .._records.routes import UnreadApi
from .._runtime.loops import running_loop
from .blame import lost_calls, unanswered
from .clock import WaitClock
from .dialects import Dialect, Prompt, PromptReader
from .interceptors import Interceptor
from .limiter import Endpoints
from .wire_call import WireCall

_TRIFLING_SECONDS = 0.2
_starting = threading.Lock()


class CallRefused(BaseException):
    """Raised at a model call of a trial that has been given up. An ``Exception`` would be caught and tried again."""


class Failed(NamedTuple):
    """A request whose failure has reached its caller."""

    call: WireCall
    at: float
    times: int


class TrialCalls(WaitClock):
    # Defaults live on the class: one of these is made for every trial.
    caller: Caller = "agent"
    turn = 0
    builder: Any = None  # that of the agent's turn, for calls made in a task or thread that began before it
    interceptors: tuple[Interceptor, ...] = ()
    seen: list[WireCall] = cast(Any, ())  # this and the next two are made at the first request
    resent: dict[tuple[str, int | None], int] = cast(Any, MappingProxyType({}))  # tries, by host and status
    failed: dict[tuple[str, str], Failed]  # by host and exact digest
    _reader: PromptReader | None = None
    closed = False
    abandoned = False
    broken: str | None = None  # why the trial cannot count, if an interceptor raised
    extra: tuple[tuple[Caller, LLMCall], ...] = ()  # paid for, and in no trace: embeddings, and judges off the wire
    task: asyncio.Task[Any] | None = None  # that of an async agent's attempt
    helpers: frozenset[asyncio.Task[Any]] = frozenset()  # other tasks that made calls while other trials ran too
    marked: frozenset[str] = frozenset()  # the tools with @traced_tool that it defined or called
    unseen: tuple[str, ...] = ()  # an adapter's reasons to think that model calls went round the wire
    lacks_models = False  # a model call that may have been its own is not in its record
    lacks_tools = False  # the same for a tool call
    unread: frozenset[UnreadApi] = frozenset()  # the APIs that the agent has called, and that the wire cannot read

    def __init__(self, wire: bool, endpoints: Endpoints | None = None, retries: int = 0, who: Hashable = None) -> None:
        """With no ``retries``, calls are only recorded. ``who`` is the same for each attempt at one trial."""
        self.wire, self.retries, self.who, self.began = wire, retries, who, time()
        self.endpoints = endpoints if retries else None

    def read(self, dialect: Dialect, path: str, body: bytes) -> Prompt | None:
        if self._reader is None:
            with _starting:
                if self._reader is None:
                    self.seen, self.resent, self.failed = [], {}, {}
                    self._reader = PromptReader()
        return self._reader.read(dialect, path, body)

    def add_extra(self, caller: Caller, call: LLMCall) -> None:
        with _starting:
            self.extra += ((caller, call),)

    def add_unread(self, api: UnreadApi) -> None:
        with _starting:
            self.unread |= {api}

    def refuse_if_abandoned(self) -> None:
        if self.abandoned and not self.outlived():
            raise CallRefused("EntroPy has given this trial up, and allows it no more model calls.")

    def outlived(self) -> bool:
        """Whether the caller was started by this attempt and goes on after it, so that it may serve other trials.

        The threads of an attempt that was given up are still its own, since Python could not stop them.
        """
        if not self.abandoned:
            return self.closed
        return self.task is not None and self.task.done() and running_loop() is self.task.get_loop()

    def close(self) -> None:
        self.closed = True
        for call in self.seen:
            if call.streaming:
                call.end_stream()

    def exchanges(self) -> tuple[Exchange, ...] | None:
        if not self.seen:
            return () if self.wire else None
        lost = lost_calls(self.seen)
        return tuple(call.exchange(call in lost) for call in self.seen if call.changed or not call.repeated)

    def answered(self) -> bool:
        """Whether a model has begun to answer the agent."""
        return any(call.answered for call in self.agents())

    def held_up(self) -> bool:
        """Whether the agent's own deadline seems to have run out on our time."""
        dropped = (c for c in self.agents() if c.cancelled or not (c.ended_at or c.following or self.abandoned))
        return any(call.delayed or self.seconds() > _TRIFLING_SECONDS for call in dropped)

    def gave_up_on_provider(self) -> bool:
        """Whether an endpoint that failed this trial is dead, so that starting again would be of no use."""
        known = self.endpoints
        return known is not None and any(known.of(c.host, c.prompt.model).dead for c in unanswered(self.agents()))

    def agents(self) -> list[WireCall]:
        """The calls that the agent made, each once."""
        return [call for call in self.seen if call.caller == "agent" and not call.repeated]


active_calls: ContextVar[TrialCalls | None] = ContextVar("entropy_calls", default=None)
active_pool: ContextVar[tuple[float, ...]] = ContextVar("entropy_pool", default=())
"""In a job of a thread pool, when it was submitted, after the times of the jobs that it was submitted from."""
