"""Graphs are runnables, so running and recording are those of entropy-langchain."""

from typing import Any

from entropy import UsageError, has_base
from entropy_langchain import LangChainAdapter


def is_graph(agent: Any) -> bool:
    """Whether it is a graph, also behind ``with_retry``, ``bind`` or ``with_fallbacks``."""
    if has_base(agent, "langchain_core", "RunnableBindingBase"):
        return is_graph(agent.bound)
    if has_base(agent, "langchain_core", "RunnableWithFallbacks"):
        return is_graph(agent.runnable)
    return has_base(agent, "langgraph", "Pregel", "StateGraph")


class LangGraphAdapter(LangChainAdapter):
    """Runs a graph, compiled or not, such as ``create_agent`` makes. The options are those of ``LangChainAdapter``."""

    def __init__(self, graph: Any, **options: Any) -> None:
        if not is_graph(graph):
            raise UsageError(
                f"LangGraphAdapter takes a graph, compiled or not, and not a {type(graph).__name__}. "
                "For a chain or a chat model, use from_langchain."
            )
        super().__init__(graph, **options)
