"""EntroPy's adapter for Anthropic clients."""

from entropy_core.sdk import declare_adapter

from ._adapter import AnthropicAdapter, is_client

__all__ = ["AnthropicAdapter"]
entropy_adapters = declare_adapter("anthropic", is_client, AnthropicAdapter, priority=-1)
