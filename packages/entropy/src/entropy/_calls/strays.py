"""Calls that belong to no trial that we can name: from a plain thread, or from a worker that another trial started.

Such a call goes into no trace. Each trial that it may have been for is known to lack a call.
"""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from typing import Any

from .._runtime.loops import running_loop
from .dialects import Prompt
from .interceptors import Interceptor
from .trial_calls import TrialCalls, active_pool

_TURNS_TO_END = 20  # of the event loop, for a task that is only winding up

in_flight: set[TrialCalls] = set()
"""The attempts that are running in this process."""


def report_model_call() -> None:
    for calls in in_flight.copy():
        calls.lacks_models |= calls.wire


def report_tool_call() -> None:
    for calls in in_flight.copy():
        calls.lacks_tools |= getattr(getattr(calls.builder, "_owner", None), "_traces_tools", False)


def tell_interceptors(prompt: Prompt, interceptors: Sequence[Interceptor] | None = None) -> None:
    """Tell each, even if the first refuses the call. By default, it could be for any trial in progress."""
    if interceptors is None:
        interceptors = [interceptor for calls in in_flight.copy() for interceptor in calls.interceptors]
    refusals = []
    for interceptor in interceptors:
        try:
            interceptor.on_stray(prompt)
        except Exception as error:
            refusals.append(error)
    if refusals:
        raise refusals[0]


def is_anothers(calls: TrialCalls, prompt: Prompt) -> bool:
    """Whether a request lacks its trial's input, and ends with that of another trial, which has yet to make a call.

    Only a plain agent's helper is suspected: a framework's sub-agents often get prompts without the input.
    """
    own = calls.builder
    if (
        len(in_flight) < 2
        or own is None
        or not own._owner._traces_tools
        or not (_helper_task(calls) or active_pool.get())
    ):
        return False
    if not isinstance(own.input, str) or not prompt.messages or _quotes(prompt.text, own.input):
        return False
    waiting = (other.builder for other in in_flight.copy() if not other.seen)
    inputs = (other.input for other in waiting if other is not None and other._owner is own._owner)
    return any(isinstance(text, str) and text.strip() and _quotes(prompt.messages[-1].text, text) for text in inputs)


def _quotes(text: str, part: str) -> bool:
    return part in text and re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text) is not None


def _helper_task(calls: TrialCalls) -> asyncio.Task[Any] | None:
    """The caller's task, if an async agent has started it."""
    task = asyncio.current_task() if calls.task is not None and running_loop() else None
    return None if task is calls.task else task


def note_task(calls: TrialCalls) -> None:
    """Keep the task that has made a call, if it is not the attempt's own and could be serving another trial."""
    if len(in_flight) > 1 and calls.caller == "agent" and (task := _helper_task(calls)):
        calls.helpers |= {task}


async def has_a_worker(calls: TrialCalls) -> bool:
    """Whether a task that has made a call lives on after the agent has answered."""
    for _ in range(_TURNS_TO_END):
        if all(task.done() or task.cancelling() for task in calls.helpers):
            return False
        await asyncio.sleep(0)
    return True
