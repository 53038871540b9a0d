"""Calls that belong to no trial that we can name: from a plain thread, or from a worker that another trial started.

Such a call goes into no trace. Each trial that it may have been for is known to lack a call.
"""

import asyncio
from typing import Any

from ..runtime.loops import running_loop
from .scope import AttemptScope

_TURNS_TO_END = 20  # of the event loop, for a task that is only winding up

in_flight: set[AttemptScope] = set()
"""The attempts that are running in this process."""


def report_model_call() -> None:
    for scope in in_flight.copy():
        scope.lacks_models |= scope.wire.listens


def report_tool_call() -> None:
    for scope in in_flight.copy():
        scope.lacks_tools |= getattr(getattr(scope.builder, "agent", None), "is_plain", False)


def helper_task(scope: AttemptScope) -> asyncio.Task[Any] | None:
    """The caller's task, if an async agent has started it."""
    task = asyncio.current_task() if scope.task is not None and running_loop() else None
    return None if task is scope.task else task


def note_task(scope: AttemptScope) -> None:
    """Remember the calling task if the agent started it while other trials run, since it may serve them too."""
    if len(in_flight) > 1 and scope.caller == "agent" and (task := helper_task(scope)):
        scope.helpers |= {task}


async def has_a_worker(scope: AttemptScope) -> bool:
    """Whether a task that made a call is still running after the agent has answered."""
    for _ in range(_TURNS_TO_END):
        if all(task.done() or task.cancelling() for task in scope.helpers):
            return False
        await asyncio.sleep(0)
    return True
