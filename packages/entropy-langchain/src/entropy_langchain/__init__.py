"""EntroPy's adapter for LangChain runnables, chains and chat models."""

from ._adapter import LangChainAdapter

__all__ = ["LangChainAdapter"]
