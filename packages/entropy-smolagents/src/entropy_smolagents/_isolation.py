"""One private copy of an agent for each trial. Every private attribute that we touch is here."""

from copy import copy
from typing import Any

from rich.console import Console
from smolagents import AgentLogger, AgentMemory, Monitor
from smolagents.memory import CallbackRegistry

from entropy_core.sdk import private_copy, require_attributes

_SILENT = -1


def copy_of(agent: Any) -> Any:
    """A silent copy with an empty memory, and with its own variables, tools and managed agents."""
    require_attributes(agent.step_callbacks, "_callbacks")
    own = copy(agent)
    own.state = private_copy(agent.state)
    own.memory = AgentMemory("")  # each run writes the system prompt
    own.logger = AgentLogger(_SILENT, _console())
    own.monitor = Monitor(agent.model, own.logger)
    own.step_callbacks = CallbackRegistry()
    for step, callbacks in agent.step_callbacks._callbacks.items():
        for callback in callbacks:
            is_monitor = callback == agent.monitor.update_metrics
            own.step_callbacks.register(step, own.monitor.update_metrics if is_monitor else callback)
    own.tools = {name: copy(tool) for name, tool in agent.tools.items()}
    own.managed_agents = {name: copy_of(managed) for name, managed in agent.managed_agents.items()}
    if hasattr(agent, "python_executor"):
        own.python_executor = copy(agent.python_executor)
        own.python_executor.state = private_copy(agent.python_executor.state)
        own.python_executor.custom_tools = {}  # functions that earlier code defined are bound to the old variables
    return own


def _console() -> Console:
    """On a terminal or in a notebook, an agent that streams would take over ``sys.stdout`` for its live display."""
    return Console(quiet=True, force_terminal=False, force_jupyter=False)
