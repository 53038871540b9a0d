"""A bound agent that is called directly: inside another agent, by a check, or outside any trial."""

from __future__ import annotations

import random
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .._records.run import AgentRun
from .._runtime.scope import TrialContext, current_trial
from . import strays, turns
from .blame import blame
from .builder import TraceBuilder, active_builder
from .interceptors import Interceptor, InterceptorFailed
from .taps.switch import tapped
from .trial_calls import TrialCalls, active_calls


async def call_directly(
    builder: TraceBuilder,
    input: Any,
    makers: Sequence[Callable[[TrialContext], Interceptor]],
    execute: Callable[[Any], Awaitable[AgentRun]],
) -> AgentRun:
    """One turn that is a conversation of its own. Inside another agent's turn, its events join that trace too."""
    outer = active_builder.get()
    with _calls_in_progress() as calls:
        outer = calls.builder if outer is None or outer._ended else outer
        trial = (current_trial(None) or TrialContext(random.SystemRandom().getrandbits(32), "", 0)) if makers else None
        own = tuple(make(trial) for make in makers) if trial else ()
        if own:
            builder.input = input = await turns.before_turn(own, input)
            builder._restart_clock()
        builder._attach(calls, (*(calls.interceptors if outer is None else outer._interceptors), *own))
        try:
            run = builder._complete(await execute(input))
        except BaseException:
            if outer is not None:
                outer._join(builder._complete(builder.build(), cut_short=True))
            raise
    if run.error is not None or builder._model_errors:
        run = _blamed(run, builder)
    if outer is not None and run.events:
        outer._join(run)
    elif outer is None:
        for call in (call for call in run.llm_calls if call.host is None):  # the wire has counted the others
            calls.add_extra(calls.caller, call)
    if trial:
        run = turns.with_metadata(await turns.after_turn(own, run, builder._raised()), trial)
        if reason := await turns.finish(own):
            raise InterceptorFailed(reason, run)
    return run


@contextmanager
def _calls_in_progress() -> Iterator[TrialCalls]:
    """Those of the trial. Outside one, calls are recorded and never sent again."""
    calls = active_calls.get()
    if calls is not None and not calls.outlived():
        yield calls
        return
    if calls is not None:  # a worker that an earlier trial started
        strays.report_model_call()
        strays.report_tool_call()
    earlier, calls = calls, TrialCalls(wire=True)
    active_calls.set(calls)
    try:
        with tapped():
            yield calls
    finally:
        calls.close()
        if active_calls.get() is calls:  # the garbage collector may end a call in any context
            active_calls.set(earlier)


def _blamed(run: AgentRun, builder: TraceBuilder) -> AgentRun:
    error = blame(run, [call for call in builder._seen if not call.repeated], builder._outage())
    return run if error is run.error else run.model_copy(update={"error": error, "output": None})
