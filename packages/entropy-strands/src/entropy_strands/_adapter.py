"""The adapter for Strands."""

from __future__ import annotations

from typing import Any

from entropy_core.sdk import BaseAdapter, Trace, UsageError, has_base, require_framework, require_whole


def is_agent(value: object) -> bool:
    return has_base(value, "strands", "Agent", "MultiAgentBase")


class StrandsAdapter(BaseAdapter):
    """Runs a Strands agent.

    Each trial runs a copy with its own messages, state, hooks, plugins and sub-agents.

    Args:
        agent: A ``strands.Agent``.
        max_model_calls: The most model calls in one turn, those of sub-agents included. ``None`` sets no limit.
        name: The agent's name in the results.

    Raises:
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_strands(Agent(model, tools=[get_weather]))``
    """

    isolated = True
    conversational = True
    runs_tools = True
    reports_model_calls = False

    def __init__(self, agent: Any, *, max_model_calls: int | None = 50, name: str | None = None) -> None:
        require_framework("entropy-strands", "strands-agents")
        if has_base(agent, "strands", "MultiAgentBase"):
            raise UsageError(
                f"A {type(agent).__name__} cannot be copied for each trial, and its agents would keep the messages of "
                "earlier ones. Give the suite a function that builds a new one and runs it."
            )
        if not has_base(agent, "strands", "Agent"):
            raise UsageError(f"from_strands takes a strands.Agent, not a {type(agent).__name__}.")
        if max_model_calls is not None:
            require_whole("max_model_calls", max_model_calls, 1)
        from ._isolation import tools_with_shared_agents

        super().__init__(name or ("strands" if agent.name == "Strands Agents" else agent.name))
        self._agent, self._max_model_calls = agent, max_model_calls
        for tool in tools_with_shared_agents(agent):
            self.isolated = False
            self._warn(
                f"The tool {tool} uses an agent that all trials share, so they run one at a time, and it keeps their "
                "messages. Put that agent itself in tools, or build it inside the tool."
            )
        if agent.memory_manager is not None:
            self._warn("The agent's memory stores are shared, so one trial may recall what another has stored.")

    def tool_names(self) -> set[str]:
        from ._isolation import team

        return {name for agent in team(self._agent) for name in agent.tool_names}

    def check_input(self, input: Any) -> None:
        from ._running import split_input

        split_input(input)

    async def _invoke(self, input: Any, /, **context: Any) -> Trace:
        from ._running import TrialAgent

        builder = self._create_builder()
        builder.cap_model_calls(self._max_model_calls, wire=True)
        state = builder.conversation.state
        if "agent" not in state:
            if self._agent.event_loop_metrics.cycle_count and self._agent.messages:
                self._warn("The agent has run before, and every trial starts with those messages. Build a new one.")
            state["agent"] = TrialAgent(self._agent)
        await state["agent"].take_turn(input, context, builder)
        return builder.build()
