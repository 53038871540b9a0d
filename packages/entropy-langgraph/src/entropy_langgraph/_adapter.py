"""The adapter for LangGraph."""

from collections.abc import Mapping
from typing import Any

from entropy_core.sdk import UsageError, has_base, require_framework
from entropy_langchain import LangChainAdapter


def is_graph(agent: Any) -> bool:
    """Whether it is a graph, also behind ``with_retry``, ``bind`` or ``with_fallbacks``."""
    if has_base(agent, "langchain_core", "RunnableBindingBase"):
        return is_graph(agent.bound)
    if has_base(agent, "langchain_core", "RunnableWithFallbacks"):
        return is_graph(agent.runnable)
    return has_base(agent, "langgraph", "Pregel", "StateGraph")


class LangGraphAdapter(LangChainAdapter):
    """Runs a LangGraph graph.

    Each trial has its own thread, checkpoints and node caches. The graph's store is shared.

    Args:
        graph: A graph, compiled or not, such as ``create_agent`` makes.
        input_key: The key that takes a text input, where the runnable takes a dict. By default it is found from the
            runnable. ``None`` passes the input as it is.
        extra_inputs: More keys for every input. A case's context overrides them.
        output_key: The key of the result that holds the answer, where the usual rules do not find it.
        max_model_calls: A turn that needs more model calls ends as an error. ``None`` sets no limit.
        tracing: Whether LangSmith may trace the runs, if it is set up to.
        name: The agent's name in the results.

    Raises:
        UsageError: The first argument is of another kind, or an option is not valid.
        UnsupportedFramework: The installed version of the framework cannot be driven.

    Example:
        ``agent = from_langgraph(create_agent(model, tools), max_model_calls=20)``
    """

    def __init__(
        self,
        graph: Any,
        *,
        input_key: str | None = "input",
        extra_inputs: Mapping[str, Any] | None = None,
        output_key: str | None = None,
        max_model_calls: int | None = 50,
        tracing: bool = False,
        name: str | None = None,
    ) -> None:
        require_framework("entropy-langgraph", "langgraph")
        if not is_graph(graph):
            raise UsageError(
                f"LangGraphAdapter takes a graph, compiled or not, and not a {type(graph).__name__}. "
                "For a chain or a chat model, use from_langchain."
            )
        super().__init__(
            graph,
            input_key=input_key,
            extra_inputs=extra_inputs,
            output_key=output_key,
            max_model_calls=max_model_calls,
            tracing=tracing,
            name=name,
        )
