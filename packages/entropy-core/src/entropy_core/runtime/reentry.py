"""Wait for a coroutine from sync code that its own loop is running. Every private part of asyncio that we use is here.

A sync call made inside ``async with ClientSession(...)``, or in a notebook cell after an ``await``, blocks the one
loop that can serve it. So the call steps out of its task, turns the loop by hand, and steps back in. Nothing is
patched, and nothing outlives the call.
"""

import asyncio
import sys
from collections.abc import Coroutine
from contextvars import Context
from typing import Any, TypeVar

from ..errors import UsageError

_T = TypeVar("_T")
_CLEANUP_SECONDS = 2.0


def require_reentrant(loop: asyncio.AbstractEventLoop) -> None:
    if not (hasattr(loop, "_run_once") and hasattr(loop, "_ready") and hasattr(asyncio.tasks, "_leave_task")):
        raise UsageError(
            f"This agent belongs to the running event loop, and a sync call cannot wait on a {type(loop).__module__} "
            "loop from inside it. Use `await suite.arun(...)` or `await agent.run(...)`."
        )


def run_nested(loop: Any, coroutine: Coroutine[Any, Any, _T]) -> _T:
    outer = asyncio.current_task(loop)
    cancellations = outer.cancelling() if outer else 0
    held = len(loop._ready)
    task: asyncio.Task[_T] = loop.create_task(coroutine)
    task.add_done_callback(lambda _: None)  # keeps a nested turn of the loop from sleeping through our end
    if outer:
        asyncio.tasks._leave_task(loop, outer)
    try:
        try:
            while not task.done():
                if outer and outer.cancelling() > cancellations:  # Ctrl-C under asyncio.run arrives this way
                    raise asyncio.CancelledError
                loop._run_once()
        except BaseException:
            task.cancel()
            deadline = loop.call_later(_CLEANUP_SECONDS, lambda: None)
            while not task.done() and loop.time() < deadline.when():
                loop._run_once()
            raise
    finally:
        if outer:
            asyncio.tasks._enter_task(loop, outer)
        # The turn of the loop that we interrupted has counted its callbacks, and we have run them.
        for _ in range(held):
            loop.call_soon(lambda: None)
    return task.result()


def running_context(loop: Any) -> Context:
    """From another thread, the context of the callback that a blocked loop is in. It is empty if that is unknown."""
    frame = sys._current_frames().get(getattr(loop, "_thread_id", 0))
    while frame is not None:
        if frame.f_code is asyncio.Handle._run.__code__:
            return getattr(frame.f_locals.get("self"), "_context", Context())
        frame = frame.f_back
    return Context()
