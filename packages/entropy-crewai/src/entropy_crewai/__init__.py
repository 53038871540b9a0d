"""EntroPy's adapter for CrewAI crews, agents and flows."""

from entropy_core.sdk import declare_adapter

from ._adapter import CrewAIAdapter, is_runnable

__all__ = ["CrewAIAdapter"]
entropy_adapters = declare_adapter("crewai", is_runnable, CrewAIAdapter, priority=-1)
