"""A new agent for each trial."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from .._adapters.base import BaseAdapter
from .._adapters.generic import GenericAdapter, ProtocolAdapter
from .._errors import UsageError
from .._records.run import Trace
from .._runtime.loops import run_on
from .._runtime.threads import call_any
from .factory import find_adapter


class FactoryAdapter(BaseAdapter):
    isolated = True
    _blocking = True

    def __init__(self, make_agent: Callable[[], Any], name: str | None) -> None:
        super().__init__(name or getattr(make_agent, "__name__", None))
        self._agent = make_agent

    def fingerprint(self) -> Mapping[str, Any]:
        return {"factory": self._agent}

    async def build(self) -> BaseAdapter:
        agent = find_adapter(await call_any(self._agent))()
        self._notes.update(agent._notes)
        agent._notes = self._notes
        return agent

    async def _invoke(self, input_text: Any, /, **kwargs: Any) -> Trace:
        builder = self._create_builder()
        state = builder.conversation.state
        if __name__ not in state:
            state[__name__] = await self.build()
            builder._restart_clock()  # building is not the agent's latency
        agent: BaseAdapter = state[__name__]
        return await run_on(agent._home.claim(asyncio.get_running_loop()), agent._execute(builder, input_text, kwargs))


def can_converse(agent: BaseAdapter, fresh: bool) -> bool:
    """A plain object that lives for just one trial can keep the history itself."""
    return agent.conversational or (fresh and isinstance(agent, GenericAdapter | ProtocolAdapter))


def from_factory(make_agent: Callable[[], Any], *, name: str | None = None) -> BaseAdapter:
    """Build a new agent, of any kind that ``find_adapter`` knows, for each trial. ``make_agent`` may be async."""
    if not callable(make_agent) or isinstance(make_agent, BaseAdapter):
        raise UsageError("from_factory needs a function that builds an agent: from_factory(make), not make().")
    return FactoryAdapter(make_agent, name)
