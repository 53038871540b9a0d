"""EntroPy's adapter for LangChain runnables, chains and chat models."""

from entropy_core.sdk import declare_adapter

from ._adapter import LangChainAdapter, is_runnable

__all__ = ["LangChainAdapter"]
entropy_adapters = declare_adapter("langchain", is_runnable, LangChainAdapter, priority=-2)  # a graph is one too
