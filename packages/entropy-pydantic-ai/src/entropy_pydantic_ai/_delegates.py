"""Record the agents that tools call.

A run's capabilities do not pass to such an agent, and the SDK has no hook for all runs. So ``Agent.iter``, which
every way to run goes through, is wrapped when this module is imported. Outside a trial the wrapper does nothing.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pydantic_ai import Agent

from entropy import TraceBuilder

from ._recorder import Recorder

_new_recorder: ContextVar[Callable[[], Recorder] | None] = ContextVar("entropy_pydantic_ai_recorder", default=None)
_sdk_iter: Callable[..., Any] = Agent.iter


@contextmanager
def recording_delegates(builder: TraceBuilder, warn: Callable[[str], None]) -> Iterator[None]:
    """Give each run that starts in this context a recorder, unless it has one."""
    outer = _new_recorder.get()
    _new_recorder.set(functools.partial(Recorder, builder, warn))
    try:
        yield
    finally:
        _new_recorder.set(outer)


@functools.wraps(_sdk_iter)
def _iter(self: Agent[Any, Any], *args: Any, **kwargs: Any) -> Any:
    if new_recorder := _new_recorder.get():
        given = kwargs.get("capabilities") or ()
        if not any(isinstance(capability, Recorder) for capability in given):
            kwargs["capabilities"] = [*given, new_recorder()]
    return _sdk_iter(self, *args, **kwargs)


Agent.iter = _iter  # type: ignore[method-assign]
