"""EntroPy's adapter for the Claude Agent SDK."""

from entropy_core.sdk import declare_adapter

from ._adapter import ClaudeAgentAdapter, is_options

__all__ = ["ClaudeAgentAdapter"]
entropy_adapters = declare_adapter("claude-agent", is_options, ClaudeAgentAdapter, priority=-1)
