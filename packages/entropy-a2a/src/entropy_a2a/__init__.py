"""EntroPy's adapter for agents that speak A2A."""

from entropy_core.sdk import declare_adapter

from ._adapter import A2AAdapter, is_card

__all__ = ["A2AAdapter"]
entropy_adapters = declare_adapter("a2a", is_card, A2AAdapter, priority=-1)
