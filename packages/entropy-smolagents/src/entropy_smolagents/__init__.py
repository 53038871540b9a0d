"""EntroPy's adapter for smolagents."""

from entropy_core.sdk import declare_adapter

from ._adapter import SmolagentsAdapter, is_agent

__all__ = ["SmolagentsAdapter"]
entropy_adapters = declare_adapter("smolagents", is_agent, SmolagentsAdapter, priority=-1)
