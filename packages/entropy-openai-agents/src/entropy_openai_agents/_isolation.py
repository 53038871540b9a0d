"""One trial's copies of agents. Every private attribute of theirs that we touch is here."""

import copy
import functools
import weakref
from typing import Any

from agents import Agent, FunctionTool, Handoff, Session, Tool, TResponseInputItem

from entropy_core.sdk import require_attributes

from ._models import RecordedModel
from ._tools import RecordedServer, mcp_tools, recorded_tool

_LISTS = ("tools", "handoffs", "mcp_servers", "input_guardrails", "output_guardrails")


def tool_agent(tool: Tool) -> Agent[Any] | None:
    """The agent behind a tool made by ``as_tool``."""
    if not isinstance(tool, FunctionTool):
        return None
    require_attributes(tool, "_agent_instance")
    agent: Agent[Any] | None = tool._agent_instance
    return agent


def handoff_agent(handoff: Handoff[Any, Any]) -> Any:
    """The agent that a handoff leads to, if it says."""
    require_attributes(handoff, "_agent_ref")
    return handoff._agent_ref and handoff._agent_ref()


class Copies:
    """One trial's copies of agents and sessions. Hooks and dynamic instructions may change the agent they get."""

    def __init__(self) -> None:
        self._made: dict[int, tuple[Any, Any]] = {}  # the original is kept, so that its id is not used again
        self._tool_agents: set[int] = set()

    def is_tool(self, agent: Agent[Any]) -> bool:
        return id(agent) in self._tool_agents

    def agent(self, original: Agent[Any]) -> Agent[Any]:
        if id(original) not in self._made:
            agent = self._keep(original, copy.copy(original))
            vars(agent).update({name: list(getattr(original, name)) for name in _LISTS})
            agent.model = RecordedModel.of(original.model)
            agent.tools[:] = map(self._tool, original.tools)
            agent.handoffs[:] = map(self._handoff, original.handoffs)
            _copy_settings(agent)
            if agent.mcp_servers:
                agent.mcp_servers[:] = map(RecordedServer.of, original.mcp_servers)
                agent.get_mcp_tools = functools.partial(mcp_tools, agent)
        made: Agent[Any] = self._made[id(original)][1]
        return made

    def session(self, original: Session) -> Any:
        if id(original) not in self._made:
            self._keep(original, _PrivateSession(original))
        return self._made[id(original)][1]

    def _keep(self, original: Any, made: Any) -> Any:
        self._made[id(original)] = self._made[id(made)] = original, made
        return made

    def _tool(self, original: Tool) -> Tool:
        if not isinstance(original, FunctionTool):
            return original
        if agent := tool_agent(original):
            self._tool_agents.add(id(agent))
        return recorded_tool(original)

    def _handoff(self, original: Any) -> Any:
        if not isinstance(original, Handoff):
            return self.agent(original) if isinstance(original, Agent) else original

        async def invoke(context: Any, arguments: str) -> Agent[Any]:
            return self.agent(await original.on_invoke_handoff(context, arguments))

        handoff = copy.copy(original)
        handoff.on_invoke_handoff = invoke
        if target := handoff_agent(original):
            handoff._agent_ref = weakref.ref(self.agent(target))
        return handoff


def _copy_settings(agent: Agent[Any]) -> None:
    require_attributes(agent, "_implicit_model_settings")
    shared, implicit = agent.model_settings, agent._implicit_model_settings
    agent.model_settings = copy.copy(shared)
    if implicit is not None and implicit[0] is shared:  # the SDK knows settings that were left out by their identity
        agent._implicit_model_settings = agent.model_settings, implicit[1]


class _PrivateSession:
    """Starts with what an agent tool's session holds, and keeps what is added to itself."""

    def __init__(self, shared: Session) -> None:
        self.session_id, self.session_settings = shared.session_id, shared.session_settings
        self._shared = shared
        self._items: list[TResponseInputItem] | None = None

    async def _own(self) -> list[TResponseInputItem]:
        if self._items is None:
            items = copy.deepcopy(await self._shared.get_items())
            self._items = items if self._items is None else self._items  # another call may have come first
        return self._items

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        items = await self._own()
        return items[0 if limit is None else max(len(items) - limit, 0) :]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        (await self._own()).extend(items)

    async def pop_item(self) -> TResponseInputItem | None:
        items = await self._own()
        return items.pop() if items else None

    async def clear_session(self) -> None:
        self._items = []
