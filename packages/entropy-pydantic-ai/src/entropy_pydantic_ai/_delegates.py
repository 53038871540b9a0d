"""Record the agents that tools call.

A run's capabilities do not pass to such an agent, and the SDK has no hook for all runs. So ``Agent.iter``, which
every way to run goes through, is wrapped when this module is imported. Outside a trial the wrapper does nothing.
"""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from pydantic_ai import Agent

from entropy_core.sdk import Forks, TraceBuilder

from ._recorder import Recorder


class _Turn(NamedTuple):
    builder: TraceBuilder
    warn: Callable[[str], None]
    forks: Forks


_turn: ContextVar[_Turn | None] = ContextVar("entropy_pydantic_ai_turn", default=None)
_sdk_iter: Callable[..., Any] = Agent.iter


@contextmanager
def recording_delegates(builder: TraceBuilder, warn: Callable[[str], None]) -> Iterator[None]:
    """Give each run that starts in this context a recorder and a lane, unless it has a recorder."""
    outer, turn = _turn.get(), _Turn(builder, warn, Forks(builder))
    _turn.set(turn)
    try:
        yield
    finally:
        _turn.set(outer)
    turn.forks.note_races()


@functools.wraps(_sdk_iter)
def _iter(self: Agent[Any, Any], *args: Any, **kwargs: Any) -> Any:
    turn, given = _turn.get(), kwargs.get("capabilities") or ()
    if turn is None or any(isinstance(capability, Recorder) for capability in given):
        return _sdk_iter(self, *args, **kwargs)
    kwargs["capabilities"] = [*given, Recorder(turn.builder, turn.warn)]
    return _in_a_lane(turn, _sdk_iter(self, *args, **kwargs))


@asynccontextmanager
async def _in_a_lane(turn: _Turn, run: Any) -> AsyncIterator[Any]:
    outer, cancelled = turn.builder.branch, False
    branch = turn.builder.branch = turn.forks.begin(outer)
    try:
        async with run as started:
            yield started
    except asyncio.CancelledError:
        cancelled = True
        raise
    finally:
        turn.builder.branch = outer
        turn.forks.end(branch, cancelled=cancelled)


Agent.iter = _iter  # type: ignore[method-assign]
