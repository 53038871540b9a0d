"""EntroPy's adapter for Anthropic clients."""

from ._adapter import AnthropicAdapter

__all__ = ["AnthropicAdapter"]
