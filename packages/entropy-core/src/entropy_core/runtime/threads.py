"""Run blocking code in daemon threads, so that a hung call cannot keep the process alive."""

import asyncio
import concurrent.futures
import inspect
import os
import threading
from collections.abc import Callable
from contextvars import Context, ContextVar, copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, ParamSpec, TypeVar

from .current import TrialContext, active_trial

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Outcome = tuple[Any, BaseException | None]
_IDLE_SECONDS = 30

calling_loop = threading.local()
"""In a worker thread, ``.loop`` is the loop that waits for it."""


class _Job:
    __slots__ = ("call", "future", "owner")

    def __init__(self, call: Callable[[], Any], future: asyncio.Future[_Outcome] | None) -> None:
        self.call, self.future, self.owner = call, future, active_trial.get(None)

    def run(self) -> _Outcome:
        calling_loop.loop = self.future.get_loop() if self.future else None
        _pool.running.add(self)
        try:
            return self.call(), None
        except BaseException as error:
            return None, error
        finally:
            _pool.running.discard(self)


class _Pool:
    """As many threads as there are calls in progress."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[_Job] = SimpleQueue()
        self.running: set[_Job] = set()
        self.lock = threading.Lock()
        self.idle = 0
        self.finished: dict[asyncio.AbstractEventLoop, list[tuple[asyncio.Future[_Outcome], _Outcome]]] = {}

    def submit(self, job: _Job) -> None:
        with self.lock:
            spare = self.idle > 0
            self.idle -= spare
        if not spare:
            threading.Thread(target=self.serve, name="entropy-worker", daemon=True).start()
        self.jobs.put(job)

    def serve(self) -> None:
        while True:
            try:
                job = self.jobs.get(timeout=_IDLE_SECONDS)
            except Empty:
                with self.lock:
                    if self.idle:
                        self.idle -= 1
                        return
                continue
            outcome = job.run()
            with self.lock:
                self.idle += 1
            self.report(job, outcome)
            del job, outcome

    def report(self, job: _Job, outcome: _Outcome) -> None:
        """Hand an outcome to its loop. Waking a loop is slow, so outcomes that arrive together share one wake-up."""
        if job.future is None:
            return
        loop = job.future.get_loop()
        with self.lock:
            batch = self.finished.setdefault(loop, [])
            batch.append((job.future, outcome))
            if len(batch) > 1:
                return
        try:
            loop.call_soon_threadsafe(self.deliver, loop)
        except RuntimeError:  # the loop closed while the call hung
            self.finished.pop(loop, None)

    def deliver(self, loop: asyncio.AbstractEventLoop) -> None:
        with self.lock:
            batch = self.finished.pop(loop)
        for future, outcome in batch:
            if not future.done():
                future.set_result(outcome)


def _new_pool() -> None:
    global _pool
    _pool = _Pool()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)


class PinnedThread:
    """One thread and one context for all of a trial's blocking calls: SQLite and its like are tied to a thread."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._context = Context()
        self._applied: dict[ContextVar[Any], Any] = {}
        self.busy = False
        job = _Job(self._serve, None)
        job.owner = None
        _pool.submit(job)

    def submit(self, call: Callable[[], Any], future: asyncio.Future[_Outcome]) -> None:
        # Bring over what the caller has set since the last call, and keep what earlier calls set here.
        for variable, value in copy_context().items():
            if variable not in self._applied or self._applied[variable] is not value:
                self._applied[variable] = value
                self._context.run(variable.set, value)
        self.busy = True
        self._jobs.put(_Job(partial(self._context.run, call), future))

    def close(self) -> None:
        self.busy = True
        self._jobs.put(None)

    def _serve(self) -> None:
        while job := self._jobs.get():
            outcome = job.run()
            self.busy = not self._jobs.empty()
            _pool.report(job, outcome)


pinned_thread: ContextVar[PinnedThread | None] = ContextVar("entropy_pinned_thread", default=None)


async def run_in_thread(function: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Like ``asyncio.to_thread``, but with no cap on threads, and a call that hangs does not keep the process alive.

    Args:
        function: The blocking function. It sees the caller's context variables.
        *args: Its positional arguments.
        **kwargs: Its keyword arguments.

    Returns:
        What it returns. What it raises is raised here.
    """
    future: asyncio.Future[_Outcome] = asyncio.get_running_loop().create_future()
    pinned = pinned_thread.get()
    if pinned is not None and not pinned.busy:
        pinned.submit(partial(function, *args, **kwargs), future)
    else:
        _pool.submit(_Job(partial(copy_context().run, function, *args, **kwargs), future))
    result: _T
    result, error = await future
    if error is not None:
        raise error
    return result


def is_async(function: object) -> bool:
    """Whether calling it returns at once, with something to await or iterate."""
    while isinstance(function, partial):
        function = function.func
    candidates = (function, type(function).__call__)
    return any(inspect.iscoroutinefunction(f) or inspect.isasyncgenfunction(f) for f in candidates)


async def call_any(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a sync or async function without blocking the loop, and await what it returns if that can be awaited."""
    result = function(*args, **kwargs) if is_async(function) else await run_in_thread(function, *args, **kwargs)
    while inspect.isawaitable(result):
        result = await result
    return result


def threads_working_for(trial: TrialContext) -> int:
    return sum(job.owner is trial for job in _pool.running.copy())


class DaemonExecutor(concurrent.futures.ThreadPoolExecutor):
    """Our threads as a loop's default executor, which is where frameworks run sync tools."""

    def submit(self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> concurrent.futures.Future[_T]:
        future: concurrent.futures.Future[_T] = concurrent.futures.Future()

        def call() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        _pool.submit(_Job(call, None))
        return future
