"""EntroPy's adapter for LlamaIndex."""

from entropy_core.sdk import declare_adapter

from ._adapter import LlamaIndexAdapter, is_agent

__all__ = ["LlamaIndexAdapter"]
entropy_adapters = declare_adapter("llamaindex", is_agent, LlamaIndexAdapter, priority=-1)
