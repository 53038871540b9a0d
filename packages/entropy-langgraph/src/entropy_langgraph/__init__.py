"""EntroPy's adapter for LangGraph graphs and ``create_agent``."""

from ._adapter import LangGraphAdapter

__all__ = ["LangGraphAdapter"]
