"""The state of one attempt at a trial, which adapters, tools and the wire find through a context variable."""

import asyncio
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import time
from typing import Any

from ..intercepting.interceptors import Interceptor
from ..records.events import LLMCall
from ..records.exchange import Caller
from ..runtime.loops import running_loop
from .clock import WaitClock
from .wire import NO_CALLS, Wire

_adding = threading.Lock()


class CallRefused(BaseException):
    """Raised at a model call of a trial that has been given up. An ``Exception`` would be caught and tried again."""


class AttemptScope(WaitClock):
    # These are seldom set or read. The others are set in __init__, since Python reads such attributes faster.
    turn = 0
    broken: str | None = None  # why the trial cannot count, if an interceptor raised
    marked: frozenset[str] = frozenset()  # the tools with @traced_tool that it defined or called
    unseen: tuple[str, ...] = ()  # an adapter's reasons to think that model calls went round the wire

    def __init__(self, wire: Wire, retries: int = 0, who: Hashable = None) -> None:
        """With no ``retries``, calls are only recorded. ``who`` is the same for each attempt at one trial."""
        self.wire, self.retries, self.who, self.began = wire, retries, who, time()
        self.calls = NO_CALLS
        self.caller: Caller = "agent"
        self.builder: Any = None  # that of the agent's turn, for calls made in a task or thread that began before it
        self.interceptors: tuple[Interceptor, ...] = ()
        self.closed = self.abandoned = False
        self.extra: tuple[tuple[Caller, LLMCall], ...] = ()  # paid for, in no trace: embeddings, judges off the wire
        self.task: asyncio.Task[Any] | None = None  # that of an async agent's attempt
        self.helpers: frozenset[asyncio.Task[Any]] = frozenset()  # other tasks that made calls while other trials ran
        self.lacks_models = False  # a model call that may have been its own is not in its record
        self.lacks_tools = False  # the same for a tool call

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Make this the active scope inside the block, for an attempt that has no task of its own."""
        earlier = active_scope.get()
        active_scope.set(self)
        try:
            yield
        finally:
            self.closed = True
            if active_scope.get() is self:  # the garbage collector may end a call in any context
                active_scope.set(earlier)

    def add_extra(self, caller: Caller, call: LLMCall) -> None:
        with _adding:
            self.extra += ((caller, call),)

    def refuse_if_abandoned(self) -> None:
        if self.abandoned and not self.outlived():
            raise CallRefused("EntroPy has given this trial up, and allows it no more model calls.")

    def outlived(self) -> bool:
        """Whether the calling code is still running after this attempt has ended, so that it may serve other trials.

        A thread of an attempt that timed out does not count: it goes on only because Python cannot stop it.
        """
        if not self.abandoned:
            return self.closed
        return self.task is not None and self.task.done() and running_loop() is self.task.get_loop()


active_scope: ContextVar[AttemptScope | None] = ContextVar("entropy_scope", default=None)
active_pool: ContextVar[tuple[float, ...]] = ContextVar("entropy_pool", default=())
"""In a job of a thread pool, when it was submitted, after the times of the jobs that it was submitted from."""
unwatched: ContextVar[bool] = ContextVar("entropy_unwatched", default=False)
"""Whether the wire is to pass requests by. It also sets this itself, since one HTTP client may be built on another."""


@contextmanager
def off_the_wire() -> Iterator[None]:
    """Keep the wire away from the HTTP requests that are sent inside: it does not record, resend or intercept them.

    It is for an adapter's request to the agent itself, which may look like a model call and is not one.

    Example:
        ``with off_the_wire(): reply = await client.post(agent_url, json=question)``
    """
    token = unwatched.set(True)
    try:
        yield
    finally:
        unwatched.reset(token)
