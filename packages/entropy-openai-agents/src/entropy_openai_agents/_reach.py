"""Find the agents that an agent can reach, their tools, and whether any of their code gets the run context."""

import inspect
from collections.abc import Iterator
from typing import Any

from agents import Agent, FunctionTool, Handoff, Tool

from entropy_core.sdk import values_named_by

from ._isolation import handoff_agent, tool_agent

_CONFIG_FUNCTIONS = ("call_model_input_filter", "handoff_input_filter", "tool_error_formatter")


def tool_names(agent: Agent[Any]) -> set[str] | None:
    """The function tools of all the agents that it can reach. A server's tools, and where a handoff leads, may vary."""
    agents = _reachable(agent)
    for each in agents:
        handoffs = [handoff for handoff in each.handoffs if isinstance(handoff, Handoff)]
        if each.mcp_servers or type(each) is not Agent or not all(map(handoff_agent, handoffs)):
            return None
    return {tool.name for each in agents for tool in each.tools if isinstance(tool, FunctionTool)}


def reads_context(agent: Agent[Any], options: dict[str, Any]) -> bool:
    """Whether any code of the user's may be handed the run context."""
    config = options["run_config"]
    if options["hooks"] or _guardrails(config) or any(config.get(name) for name in _CONFIG_FUNCTIONS):
        return True
    return any(
        type(each) is not Agent
        or each.hooks
        or each.mcp_servers
        or _guardrails(vars(each))
        or any(callable(part) for part in (each.instructions, each.prompt, each.tool_use_behavior))
        or any(isinstance(handoff, Handoff) for handoff in each.handoffs)
        or any(_takes_context(tool) for tool in each.tools)
        for each in _reachable(agent)
    )


def _takes_context(tool: Tool) -> bool:
    if not isinstance(tool, FunctionTool) or not hasattr(tool, "__wrapped__"):
        return True
    if callable(tool.is_enabled) or callable(tool.needs_approval):
        return True
    if tool.tool_input_guardrails or tool.tool_output_guardrails:
        return True
    first = next(iter(inspect.signature(tool.__wrapped__).parameters), None)
    return first is not None and first not in tool.params_json_schema.get("properties", ())


def _reachable(agent: Agent[Any]) -> list[Agent[Any]]:
    found = [agent]
    for each in found:
        for other in _neighbours(each):
            if isinstance(other, Agent) and not any(other is known for known in found):
                found.append(other)
    return found


def _neighbours(agent: Agent[Any]) -> Iterator[Any]:
    yield from (handoff_agent(each) if isinstance(each, Handoff) else each for each in agent.handoffs)
    yield from map(tool_agent, agent.tools)
    for function in (*(getattr(tool, "__wrapped__", None) for tool in agent.tools), *_guardrails(vars(agent))):
        if inspect.isfunction(function):  # it may run an agent itself
            yield from values_named_by(function)


def _guardrails(fields: dict[str, Any]) -> list[Any]:
    kinds = ("input_guardrails", "output_guardrails", "tool_input_guardrails", "tool_output_guardrails")
    return [guardrail.guardrail_function for kind in kinds for guardrail in fields.get(kind) or ()]
