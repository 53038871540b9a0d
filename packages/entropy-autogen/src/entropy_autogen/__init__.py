"""EntroPy adapter for classic AutoGen and AutoGen AgentChat."""

from entropy_core.sdk import declare_adapter

from ._adapter import AutoGenAdapter, is_autogen

__all__ = ["AutoGenAdapter"]
entropy_adapters = declare_adapter("autogen", is_autogen, AutoGenAdapter, priority=-1)
