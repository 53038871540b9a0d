"""EntroPy's adapter for the OpenAI Agents SDK."""

from entropy_core.sdk import declare_adapter

from ._adapter import OpenAIAgentsAdapter, is_agent

__all__ = ["OpenAIAgentsAdapter"]
entropy_adapters = declare_adapter("openai-agents", is_agent, OpenAIAgentsAdapter, priority=-1)
