"""Run a coroutine on the loop that an agent's clients are bound to, from any thread, sync or async."""

from __future__ import annotations

import asyncio
import concurrent.futures
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Generic, TypeVar

from ..errors import AdapterError
from .reentry import require_reentrant, run_nested
from .threads import DaemonExecutor, calling_loop
from .transports import guard_transports_on_first_use

_T = TypeVar("_T")
_Loop = asyncio.AbstractEventLoop
_POLL_SECONDS = 0.1
_CLEANUP_SECONDS = 2.0

_lock = threading.RLock()
_background: _Loop | None = None
_borrowed: dict[_Loop, tuple[threading.Thread, int]] = {}
_abandoned: set[_Loop] = set()
_waits: set[_Wait] = set()


def _run_in_new_thread(loop: _Loop) -> threading.Thread:
    """Run a loop in a new thread until it is stopped."""

    def forever() -> None:
        while True:
            # asyncio lets these two out of the loop, after giving them to the task that raised them.
            with suppress(SystemExit, KeyboardInterrupt):
                return loop.run_forever()

    started = threading.Event()
    loop.call_soon_threadsafe(started.set)
    thread = threading.Thread(target=forever, name="entropy-loop", daemon=True)
    thread.start()
    started.wait()
    return thread


def background_loop() -> _Loop:
    """The one long-lived loop that serves sync callers."""
    global _background
    with _lock:
        if _background is None:
            _background = asyncio.new_event_loop()
            _background.set_default_executor(DaemonExecutor())
            guard_transports_on_first_use(_background)
            _run_in_new_thread(_background)
        return _background


def is_background(loop: _Loop) -> bool:
    """Whether the loop is ours, now or before it was abandoned, and not the caller's."""
    return loop is _background or loop in _abandoned


def is_abandoned(loop: _Loop) -> bool:
    return loop in _abandoned


def abandon(loop: _Loop | None) -> None:
    """Give up on a background loop that an agent has blocked, or whose thread a fork left behind.

    Its agents move to a new one. A run whose own trial blocks it stays until that trial's timeout has passed.
    """
    global _background
    if loop is not None and loop is _background:
        _abandoned.add(loop)
        _background = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: abandon(_background))


def running_loop() -> _Loop | None:
    return asyncio._get_running_loop()


class HomeLoop:
    """The loop of an agent's first use, or of its first use since that loop closed."""

    def __init__(self, loop: _Loop | None = None) -> None:
        self.loop = loop

    def choose_loop(self, offered: _Loop | None = None) -> _Loop:
        """The loop to run the agent on: the one that it has, or else ``offered``, or else the background loop."""
        with _lock:
            if self.loop is None or not _usable(self.loop):
                # A judge called from a trial's thread may share its client with the agent on the trial's loop.
                candidates = (offered, getattr(calling_loop, "loop", None))
                self.loop = next((loop for loop in candidates if loop and _usable(loop)), None) or background_loop()
            return self.loop

    def __reduce__(self) -> tuple[Any, ...]:
        return HomeLoop, ()


def _usable(loop: _Loop) -> bool:
    return not loop.is_closed() and loop not in _abandoned


@contextmanager
def _kept_running(loop: _Loop) -> Iterator[None]:
    """Run the loop in a thread of ours if its owner is not running it, for as long as anyone waits for it."""
    with _lock:
        borrowing = loop in _borrowed or not loop.is_running()
        if borrowing:
            thread, users = _borrowed.get(loop) or (_run_in_new_thread(loop), 0)
            _borrowed[loop] = thread, users + 1
    try:
        yield
    finally:
        if borrowing:
            with _lock:
                thread, users = _borrowed.pop(loop)
                if users > 1:
                    _borrowed[loop] = thread, users - 1
                else:
                    loop.call_soon_threadsafe(loop.stop)
                    thread.join(_CLEANUP_SECONDS)


class _Wait(ExitStack):
    """A wait for work on another loop, whose owner may stop it, close it or block it meanwhile."""

    def __init__(self, loop: _Loop) -> None:
        super().__init__()
        self.loop, self._was_idle = loop, False
        self.enter_context(_kept_running(loop))
        _waits.add(self)
        self.callback(_waits.discard, self)

    def check_loop(self) -> None:
        """Call this now and then, for as long as the work has not ended."""
        if self.loop.is_closed():
            raise AdapterError("The agent's event loop was closed during the call. Keep it open until the call ends.")
        # A loop that is shutting down is idle for a moment between its last steps, so look twice.
        idle = not self.loop.is_running()
        if idle and self._was_idle:
            self.enter_context(_kept_running(self.loop))
        self._was_idle = idle


async def _result(future: concurrent.futures.Future[_T], check: Callable[[], None]) -> _T:
    ended = asyncio.wrap_future(future)
    while not (await asyncio.wait([ended], timeout=_POLL_SECONDS))[0]:
        if not future.done():
            check()
    return ended.result()


async def run_on(loop: _Loop, coroutine: Coroutine[Any, Any, _T]) -> _T:
    """Await a coroutine that has to run on ``loop``."""
    if loop is running_loop():
        return await coroutine
    with _Wait(loop) as wait:
        future = asyncio.run_coroutine_threadsafe(coroutine, loop)
        try:
            return await _result(future, wait.check_loop)
        finally:
            future.cancel()


def block_on(loop: _Loop, coroutine: Coroutine[Any, Any, _T], watch: Callable[[], None] | None = None) -> _T:
    """Run a coroutine on ``loop`` and wait for it. ``watch`` is called now and then from the waiting thread."""
    if loop is running_loop():
        try:
            require_reentrant(loop)
        except Exception:
            coroutine.close()
            raise
        return run_nested(loop, coroutine)

    def check() -> None:
        wait.check_loop()
        if watch is not None:
            watch()

    work, blocked = _Work(loop, coroutine), running_loop()
    with _Wait(loop) as wait:
        try:
            future = asyncio.run_coroutine_threadsafe(work.run(), loop)
            # Ctrl-C inside a method of the future could leave its lock held, and the loop stuck on that for good.
            (pending := threading.Lock()).acquire()
            with suppress(RuntimeError):  # the loop has just been closed, which the check reports
                loop.call_soon_threadsafe(future.add_done_callback, lambda _: pending.release())
            # A wait with no timeout cannot be interrupted on every platform.
            while not pending.acquire(timeout=_POLL_SECONDS):
                check()
                if blocked is not None and any(other.loop is blocked for other in _waits.copy()):
                    # The work has called an agent of the very loop that this wait blocks.
                    require_reentrant(blocked)
                    return run_nested(blocked, _result(future, check))
        except BaseException:
            work.cancel()
            raise
        return future.result()


class _Work(Generic[_T]):
    """A coroutine on another thread's loop. Ctrl-C can come before we hold its future, so this can cancel it alone."""

    def __init__(self, loop: _Loop, coroutine: Coroutine[Any, Any, _T]) -> None:
        self._loop, self._coroutine = loop, coroutine
        self._task: asyncio.Task[Any] | None = None
        self._cancelled, self._ended = False, threading.Event()

    async def run(self) -> _T:
        self._task = asyncio.current_task()
        try:
            if self._cancelled:
                self._coroutine.close()
                raise asyncio.CancelledError
            return await self._coroutine
        finally:
            self._ended.set()

    def cancel(self) -> None:
        """Keep it from starting, or else stop it and give it a moment to clean up."""
        self._cancelled = True
        if self._task is None:
            self._coroutine.close()
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._task.cancel)
            if _usable(self._loop):
                self._ended.wait(_CLEANUP_SECONDS)


class Heartbeat:
    """Tells a thread that waits in ``block_on`` for how long a loop has not turned."""

    def __init__(self, loop: _Loop) -> None:
        self.loop, self._missed = loop, 0

    def silent_for(self) -> float:
        """The seconds since the loop last ran. Call this at each ``watch``.

        It counts the calls and does not read a clock, since the machine may have been asleep.
        """
        self._missed += 1
        if self._missed == 1:
            self.loop.call_soon_threadsafe(setattr, self, "_missed", 0)
        return self._missed * _POLL_SECONDS


def stops_us(error: BaseException) -> bool:
    """Whether an exception is meant to stop our own task, and is not just the failure of the code that we called."""
    if isinstance(error, asyncio.CancelledError):
        task = asyncio.current_task()
        return task is None or task.cancelling() > 0
    return isinstance(error, KeyboardInterrupt | GeneratorExit)
