"""A bound agent that is called directly: inside another agent, by a check, or outside any trial."""

import random
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..intercepting import turns
from ..intercepting.interceptors import Interceptor, InterceptorFailed
from ..plugins import find_wire
from ..records.run import AgentRun
from ..runtime.current import TrialContext, current_trial
from ..tracing import strays
from ..tracing.retrying import blamed_error
from ..tracing.scope import AttemptScope, active_scope
from ..tracing.turn import TurnBuilder, open_builder


async def call_directly(
    builder: TurnBuilder,
    input: Any,
    makers: Sequence[Callable[[TrialContext], Interceptor]],
    execute: Callable[[Any], Awaitable[AgentRun]],
) -> AgentRun:
    """One turn that is a conversation of its own. Inside another agent's turn, its events join that trace too."""
    with _scope_in_progress() as scope:
        outer = open_builder(scope)
        trial = (current_trial(None) or TrialContext(random.SystemRandom().getrandbits(32), "", 0)) if makers else None
        own = tuple(make(trial) for make in makers) if trial else ()
        if own:
            builder.input = input = await turns.before_turn(own, input)
            builder.restart_clock()
        builder.attach(scope, (*(outer or scope).interceptors, *own))
        try:
            run = builder.complete(await execute(input))
        except BaseException:
            if outer is not None:
                outer.join(builder.complete(builder.build(), cut_short=True))
            raise
    if run.error is not None or builder.had_model_errors:
        error = blamed_error(run, scope.calls.blame(run, builder.seen), builder.outage())
        run = run if error is run.error else run.model_copy(update={"error": error, "output": None})
    if outer is not None and run.events:
        outer.join(run)
    elif outer is None:
        for call in (call for call in run.llm_calls if call.host is None):  # the wire has counted the others
            scope.add_extra(scope.caller, call)
    if trial:
        run = turns.with_metadata(await turns.after_turn(own, run, builder.raised()), trial)
        if reason := await turns.finish(own):
            raise InterceptorFailed(reason, run)
    return run


@contextmanager
def _scope_in_progress() -> Iterator[AttemptScope]:
    """The scope of the current trial. Outside a trial it is a new one, which records calls and never resends."""
    scope = active_scope.get()
    if scope is not None and not scope.outlived():
        yield scope
        return
    if scope is not None:  # a worker that an earlier trial started
        strays.report_model_call()
        strays.report_tool_call()
    scope = AttemptScope(find_wire(listen=True))
    with scope.entered(), scope.wire.running():
        yield scope
