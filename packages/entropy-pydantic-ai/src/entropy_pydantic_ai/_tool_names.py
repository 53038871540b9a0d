"""The names of an agent's tools, and of those of the agents that it delegates to."""

import inspect
from collections.abc import Iterator
from typing import Any

from pydantic_ai.agent import AbstractAgent
from pydantic_ai.toolsets import FunctionToolset

from entropy_core.sdk import values_named_by


def tool_names(agent: Any, options: dict[str, Any]) -> set[str] | None:
    """The tools of an agent and of those that its tools name, if all are plain functions."""
    names: set[str] = set()
    agents = [agent]
    for each in agents:
        toolsets = [*each.toolsets, *(options.get("toolsets") or ())]
        if options.get("capabilities") or not all(isinstance(toolset, FunctionToolset) for toolset in toolsets):
            return None
        tools = [tool for toolset in toolsets for tool in toolset.tools.values()]
        if any(tool.prepare for tool in tools):  # it may rename the tool
            return None
        names |= {tool.name for tool in tools}
        named = _agents_named([tool.function for tool in tools], set())
        agents += [other for other in named if not any(other is known for known in agents)]
    return names


def _agents_named(value: Any, seen: set[int]) -> Iterator[AbstractAgent[Any, Any]]:
    """The agents that the functions among these parts refer to, also by way of their module's helpers."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, AbstractAgent):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _agents_named(item, seen)
    elif inspect.isfunction(value):
        for item in values_named_by(value):
            if isinstance(item, AbstractAgent) or (inspect.isfunction(item) and item.__module__ == value.__module__):
                yield from _agents_named(item, seen)
