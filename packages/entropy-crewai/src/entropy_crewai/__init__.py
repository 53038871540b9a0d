"""EntroPy's adapter for CrewAI crews, agents and flows."""

from ._adapter import CrewAIAdapter

__all__ = ["CrewAIAdapter"]
