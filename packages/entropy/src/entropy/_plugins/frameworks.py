"""The frameworks that have an adapter of ours, and the ``from_*`` helper for each."""

from importlib import import_module
from typing import Any, NamedTuple

from .._adapters.base import BaseAdapter
from .._adapters.sdk import has_base
from .._errors import AdapterNotInstalled
from .._install import install_command


class Framework(NamedTuple):
    adapter_class: str
    agent_classes: dict[str, tuple[str, ...]]


# Most specific first: a graph is also a runnable.
FRAMEWORKS = {
    "langgraph": Framework("LangGraphAdapter", {"langgraph": ("Pregel", "StateGraph")}),
    "langchain": Framework("LangChainAdapter", {"langchain_core": ("Runnable",)}),
    "openai-agents": Framework("OpenAIAgentsAdapter", {"agents.agent": ("AgentBase",)}),
    "crewai": Framework("CrewAIAdapter", {"crewai": ("Crew", "BaseAgent", "Flow")}),
    "pydantic-ai": Framework("PydanticAIAdapter", {"pydantic_ai": ("AbstractAgent",)}),
    "autogen": Framework(
        "AutoGenAdapter",
        {"autogen": ("ConversableAgent", "GroupChat", "Pattern"), "autogen_agentchat": ("ChatAgent", "Team")},
    ),
    "google-adk": Framework("GoogleADKAdapter", {"google.adk": ("BaseNode", "BaseAgent", "App", "Runner")}),
    "mcp": Framework("MCPAdapter", {"mcp": ("ClientSession", "Client")}),
    "anthropic": Framework("AnthropicAdapter", {"anthropic": ("SyncAPIClient", "AsyncAPIClient")}),
}


def framework_of(agent: object) -> str | None:
    for extra, framework in FRAMEWORKS.items():
        if any(has_base(agent, package, *names) for package, names in framework.agent_classes.items()):
            return extra
    return None


def not_installed(extra: str) -> AdapterNotInstalled:
    return AdapterNotInstalled(
        f"This needs the extra entropy[{extra}], which is not installed. Install it with: {install_command(extra)}"
    )


def _bind(extra: str, agent: Any, options: dict[str, Any]) -> BaseAdapter:
    name = "entropy_" + extra.replace("-", "_")
    try:
        module = import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise not_installed(extra) from None
    bound: BaseAdapter = getattr(module, FRAMEWORKS[extra].adapter_class)(agent, **options)
    return bound


def from_langchain(runnable: Any, **options: Any) -> BaseAdapter:
    """Bind a LangChain runnable, chain or chat model."""
    return _bind("langchain", runnable, options)


def from_langgraph(graph: Any, **options: Any) -> BaseAdapter:
    """Bind a LangGraph graph, compiled or not."""
    return _bind("langgraph", graph, options)


def from_openai(agent: Any, **options: Any) -> BaseAdapter:
    """Bind an agent of the OpenAI Agents SDK."""
    return _bind("openai-agents", agent, options)


def from_crewai(crew: Any, **options: Any) -> BaseAdapter:
    """Bind a CrewAI crew, agent or flow."""
    return _bind("crewai", crew, options)


def from_pydanticai(agent: Any, **options: Any) -> BaseAdapter:
    """Bind a PydanticAI agent."""
    return _bind("pydantic-ai", agent, options)


def from_autogen(agent: Any, **options: Any) -> BaseAdapter:
    """Bind an AutoGen agent, group chat or team."""
    return _bind("autogen", agent, options)


def from_google_adk(agent: Any, **options: Any) -> BaseAdapter:
    """Bind a Google ADK agent, workflow or app."""
    return _bind("google-adk", agent, options)


def from_mcp(session: Any, tool: str = "run", **options: Any) -> BaseAdapter:
    """Bind one tool of a connected MCP session."""
    return _bind("mcp", session, {"tool": tool, **options})


def from_anthropic(client: Any, **options: Any) -> BaseAdapter:
    """Bind an Anthropic client, sync or async."""
    return _bind("anthropic", client, options)
