"""Attach an interceptor to a bound agent."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ..errors import UsageError
from ..intercepting.interceptors import Interceptor
from ..runtime.current import TrialContext
from .base import BaseAdapter


def intercepted(
    agent: BaseAdapter,
    make: Callable[[TrialContext], Interceptor],
    *,
    name: str | None = None,
    review: Callable[[Any], Iterable[str]] | None = None,
) -> BaseAdapter:
    """A bound agent like ``agent``, whose trials go through an interceptor. ``agent`` itself is not changed.

    Args:
        agent: A bound agent, such as ``find_adapter(agent)()`` gives. If it has interceptors, the new one goes
            outside them: it sees a request first and a reply last.
        make: Makes a new interceptor for each attempt at a trial.
        name: The name in the results, if not the agent's own.
        review: Given a list of all the trials when a run ends, gives notes on the whole of it. They are warned of,
            and kept in ``results.notes`` and in the log.

    Raises:
        UsageError: If ``agent`` is not a bound agent.

    Example:
        >>> class Shouted(Interceptor):
        ...     def before_turn(self, input):
        ...         return input.upper()
        >>> intercepted(wrap(lambda text: text), lambda trial: Shouted())("hi").output
        'HI'
    """
    if not isinstance(agent, BaseAdapter):
        raise UsageError(f"intercepted takes a bound agent, not a {type(agent).__name__}. Pass find_adapter(agent)().")
    copy = object.__new__(type(agent))
    vars(copy).update(vars(agent), _home=agent._home, _notes=agent._notes, name=name or agent.name)
    copy._interceptors = (make, *agent._interceptors)
    copy._reviews = (review, *agent._reviews) if review else agent._reviews
    copy._rebuild = (partial(intercepted, name=name, review=review), (agent, make))
    vars(copy)["fingerprint"] = lambda: {**agent.fingerprint(), f"interceptor {len(copy._interceptors)}": make}
    return copy
