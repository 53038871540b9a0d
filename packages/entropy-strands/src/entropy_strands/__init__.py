"""EntroPy's adapter for Strands Agents."""

from entropy_core.sdk import declare_adapter

from ._adapter import StrandsAdapter, is_agent

__all__ = ["StrandsAdapter"]
entropy_adapters = declare_adapter("strands", is_agent, StrandsAdapter, priority=-1)
