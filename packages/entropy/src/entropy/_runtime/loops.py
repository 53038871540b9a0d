"""Run a coroutine on the loop that an agent's clients are bound to, from any thread, sync or async."""

from __future__ import annotations

import asyncio
import concurrent.futures
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from .._errors import AdapterError
from .reentry import pump, require_reentrant
from .threads import DaemonExecutor, calling_loop
from .transports import guard_transports

_T = TypeVar("_T")
_Loop = asyncio.AbstractEventLoop
_POLL_SECONDS = 0.1
_CLEANUP_SECONDS = 2.0

_lock = threading.RLock()
_background: _Loop | None = None
_borrowed: dict[_Loop, tuple[threading.Thread, int]] = {}
_abandoned: set[_Loop] = set()
_visits: set[_Visit] = set()


def _drive(loop: _Loop) -> threading.Thread:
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
            _drive(_background)
        return _background


def is_background(loop: _Loop) -> bool:
    return loop is _background


def abandon_background_loop() -> None:
    """Give up on a loop that an agent has blocked, or whose thread a fork left behind. Its agents move to a new one."""
    global _background
    if _background is not None:
        _abandoned.add(_background)
    _background = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=abandon_background_loop)


def running_loop() -> _Loop | None:
    return asyncio._get_running_loop()


class Home:
    """The loop of an agent's first use, or of its first use since that loop closed."""

    def __init__(self, loop: _Loop | None = None) -> None:
        self.loop = loop
        guard_transports()

    def claim(self, offered: _Loop | None = None) -> _Loop:
        with _lock:
            if self.loop is None or not _usable(self.loop):
                # A judge called from a trial's thread may share its client with the agent on the trial's loop.
                candidates = (offered, getattr(calling_loop, "loop", None))
                self.loop = next((loop for loop in candidates if loop and _usable(loop)), None) or background_loop()
            return self.loop

    def __reduce__(self) -> tuple[Any, ...]:
        return Home, ()


def _usable(loop: _Loop) -> bool:
    return not loop.is_closed() and loop not in _abandoned


@contextmanager
def _kept_running(loop: _Loop) -> Iterator[None]:
    """If the loop's owner has left it idle, drive it for as long as anyone needs it."""
    with _lock:
        borrowing = loop in _borrowed or not loop.is_running()
        if borrowing:
            thread, users = _borrowed.get(loop) or (_drive(loop), 0)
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


class _Visit(ExitStack):
    """A wait for work on another loop, whose owner may stop it, close it or block it meanwhile."""

    def __init__(self, loop: _Loop) -> None:
        super().__init__()
        self.loop, self._was_idle = loop, False
        self.enter_context(_kept_running(loop))
        _visits.add(self)
        self.callback(_visits.discard, self)

    def tend(self) -> None:
        """Call this now and then, for as long as the work has not ended."""
        if self.loop.is_closed():
            raise AdapterError("The agent's event loop was closed during the call. Keep it open until the call ends.")
        # A loop that is shutting down is idle for a moment between its last steps, so look twice.
        idle = not self.loop.is_running()
        if idle and self._was_idle:
            self.enter_context(_kept_running(self.loop))
        self._was_idle = idle


async def _result(future: concurrent.futures.Future[_T], tend: Callable[[], None]) -> _T:
    ended = asyncio.wrap_future(future)
    while not (await asyncio.wait([ended], timeout=_POLL_SECONDS))[0]:
        if not future.done():
            tend()
    return ended.result()


async def run_on(loop: _Loop, coroutine: Coroutine[Any, Any, _T]) -> _T:
    """Await a coroutine that has to run on ``loop``."""
    if loop is running_loop():
        return await coroutine
    with _Visit(loop) as visit:
        future = asyncio.run_coroutine_threadsafe(coroutine, loop)
        try:
            return await _result(future, visit.tend)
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
        return pump(loop, coroutine)

    ended = threading.Event()

    async def run() -> _T:
        try:
            return await coroutine
        finally:
            ended.set()

    def tend() -> None:
        visit.tend()
        if watch is not None:
            watch()

    blocked = running_loop()
    with _Visit(loop) as visit:
        future = asyncio.run_coroutine_threadsafe(run(), loop)
        try:
            # A wait with no timeout cannot be interrupted on every platform.
            while not concurrent.futures.wait([future], _POLL_SECONDS).done:
                tend()
                if blocked is not None and any(other.loop is blocked for other in _visits.copy()):
                    # The work has called an agent of the very loop that this wait blocks.
                    require_reentrant(blocked)
                    return pump(blocked, _result(future, tend))
        except BaseException:
            future.cancel()
            if _usable(loop):
                ended.wait(_CLEANUP_SECONDS)
            raise
        return future.result()


def stops_us(error: BaseException) -> bool:
    """Whether an exception is meant to stop our own task, and is not just the failure of the code that we called."""
    if isinstance(error, asyncio.CancelledError):
        task = asyncio.current_task()
        return task is None or task.cancelling() > 0
    return isinstance(error, KeyboardInterrupt | GeneratorExit)
