"""EntroPy's adapter for LangGraph graphs and ``create_agent``."""

from entropy_core.sdk import declare_adapter

from ._adapter import LangGraphAdapter, is_graph

__all__ = ["LangGraphAdapter"]
entropy_adapters = declare_adapter("langgraph", is_graph, LangGraphAdapter, priority=-1)
