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
        named = _agents_named([tool.function for tool in tools])
        agents += [other for other in named if not any(other is known for known in agents)]
    return names


def _agents_named(functions: list[Any]) -> Iterator[AbstractAgent[Any, Any]]:
    """The agents that these functions refer to, directly or through helpers in the same module."""
    for function in filter(inspect.isfunction, functions):
        for item in values_named_by(function):
            if isinstance(item, AbstractAgent):
                yield item
            elif inspect.isfunction(item) and item.__module__ == function.__module__ and item not in functions:
                functions.append(item)
