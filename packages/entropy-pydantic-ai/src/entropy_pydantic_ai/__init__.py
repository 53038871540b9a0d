"""EntroPy's adapter for PydanticAI."""

from entropy_core.sdk import declare_adapter

from ._adapter import PydanticAIAdapter, is_agent

__all__ = ["PydanticAIAdapter"]
entropy_adapters = declare_adapter("pydantic-ai", is_agent, PydanticAIAdapter, priority=-1)
