"""Find the turn that DSPy's code is running for.

The patches that ask are on DSPy's classes and modules, since a program may build its models and tools as it runs. They
stay for good, and pass on whatever happens outside a turn.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import dspy

from entropy_core.sdk import PendingToolCall, TraceBuilder, require_attributes


@dataclass(eq=False)
class Turn:
    """One call of a program. ``asked`` has the tool calls that a reply has left to the program's own code."""

    builder: TraceBuilder
    active_builder: Callable[[], TraceBuilder]
    asked: list[tuple[tuple[str, Any], PendingToolCall]] = field(default_factory=list)


_running: set[Turn] = set()


@contextmanager
def running(turn: Turn) -> Iterator[None]:
    _running.add(turn)
    try:
        with dspy.context(entropy_turn=turn, trace=[]):
            yield
    finally:
        _running.discard(turn)
        for _, call in turn.asked:
            call.finish()


def current_turn() -> Turn | None:
    """DSPy's own pools carry its settings, and the wire carries the builder into any other."""
    by_builder = (turn for turn in _running.copy() if turn.active_builder() is turn.builder)
    return dspy.settings.get("entropy_turn") or next(by_builder, None)


def patch(owner: Any, name: str, ours: Callable[..., Any]) -> Any:
    """Put our function in place of DSPy's, and give DSPy's."""
    require_attributes(owner, name)
    original = getattr(owner, name)
    setattr(owner, name, ours)
    return original
