"""A new agent for each trial."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, cast

from entropy_core.adapters.base import BaseAdapter
from entropy_core.adapters.driver import Driver
from entropy_core.adapters.finding import find_adapter
from entropy_core.errors import UsageError
from entropy_core.records.run import Trace
from entropy_core.runtime.loops import run_on
from entropy_core.runtime.threads import call_any
from entropy_core.tracing.turn import TurnBuilder


class FactoryAdapter(BaseAdapter):
    isolated = True
    runs_tools = True  # as far as the agent that it builds does
    _blocking = True

    def __init__(self, make_agent: Callable[[], Any], name: str | None) -> None:
        super().__init__(name or getattr(make_agent, "__name__", None))
        self._agent = make_agent

    def fingerprint(self) -> Mapping[str, Any]:
        return {"factory": self._agent}

    async def build(self) -> BaseAdapter:
        driver = Driver(find_adapter(await call_any(self._agent))())
        if driver.interceptors:
            raise UsageError("Interceptors go outside a factory, not on what it builds: disturb(from_factory(make)).")
        driver.keep_notes_in(self._notes)
        return driver.agent

    async def _invoke(self, input_text: Any, /, **kwargs: Any) -> Trace:
        builder = cast(TurnBuilder, self._create_builder())
        state = builder.conversation.state
        if __name__ not in state:
            state[__name__] = Driver(await self.build())
            builder.restart_clock()  # building is not the agent's latency
        driver: Driver = state[__name__]
        loop = driver.home.choose_loop(asyncio.get_running_loop())
        return await run_on(loop, driver.take_turn(builder, input_text, kwargs))


def from_factory(make_agent: Callable[[], Any], *, name: str | None = None) -> BaseAdapter:
    """Build a new agent for each trial, so that trials share none of its state and can run at once.

    With a log or a conversation, the factory is called once more before the run, to look at the agent.

    Args:
        make_agent: A sync or async function, or a class, that takes no arguments and gives an agent of any kind that
            ``find_adapter`` knows.
        name: The agent's name in the results. By default it is the factory's.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        UsageError: The agent itself was passed, and not a function that builds it.

    Example:
        >>> class Counter:
        ...     calls = 0
        ...     def __call__(self, text):
        ...         self.calls += 1
        ...         return self.calls
        >>> Suite().run(from_factory(Counter), [Case("hi", expected=1)])["success_rate"]
        1.0
    """
    if not callable(make_agent) or isinstance(make_agent, BaseAdapter):
        raise UsageError("from_factory needs a function that builds an agent: from_factory(make), not make().")
    return FactoryAdapter(make_agent, name)
