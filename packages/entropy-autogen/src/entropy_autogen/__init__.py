"""EntroPy adapter for classic AutoGen and AutoGen AgentChat."""

from ._adapter import AutoGenAdapter

__all__ = ["AutoGenAdapter"]
