"""EntroPy's adapter for the OpenAI Agents SDK."""

from ._adapter import OpenAIAgentsAdapter

__all__ = ["OpenAIAgentsAdapter"]
