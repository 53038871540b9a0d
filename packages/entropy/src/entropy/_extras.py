"""The frameworks that have an adapter of ours, the extra that installs each, and what we give adapters by hooks."""

import inspect
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from entropy_core.adapters.base import BaseAdapter
from entropy_core.adapters.probing import has_base
from entropy_core.errors import AdapterNotFound, AdapterNotInstalled
from entropy_core.hookspecs import hookimpl
from entropy_core.plugins import manager

from ._install import install_command


class Framework(NamedTuple):
    """An adapter of ours: the helper that users call, its class, and by package the classes of the agents it takes."""

    helper: str
    adapter_class: str
    agent_classes: dict[str, str]


# By extra, the most specific first: a graph is also a runnable.
FRAMEWORKS = {
    "langgraph": Framework("from_langgraph", "LangGraphAdapter", {"langgraph": "Pregel StateGraph"}),
    "langchain": Framework("from_langchain", "LangChainAdapter", {"langchain_core": "Runnable"}),
    "openai-agents": Framework("from_openai", "OpenAIAgentsAdapter", {"agents.agent": "AgentBase"}),
    "crewai": Framework("from_crewai", "CrewAIAdapter", {"crewai": "Crew BaseAgent Flow"}),
    "pydantic-ai": Framework("from_pydanticai", "PydanticAIAdapter", {"pydantic_ai": "AbstractAgent"}),
    "autogen": Framework(
        "from_autogen",
        "AutoGenAdapter",
        {"autogen": "ConversableAgent GroupChat Pattern", "autogen_agentchat": "ChatAgent Team"},
    ),
    "google-adk": Framework("from_google_adk", "GoogleADKAdapter", {"google.adk": "BaseNode BaseAgent App Runner"}),
    "mcp": Framework("from_mcp", "MCPAdapter", {"mcp": "ClientSession Client"}),
    "anthropic": Framework("from_anthropic", "AnthropicAdapter", {"anthropic": "SyncAPIClient AsyncAPIClient"}),
    "smolagents": Framework("from_smolagents", "SmolagentsAdapter", {"smolagents": "MultiStepAgent"}),
    "llamaindex": Framework(
        "from_llamaindex", "LlamaIndexAdapter", {"llama_index.core": "BaseWorkflowAgent AgentWorkflow"}
    ),
    "strands": Framework("from_strands", "StrandsAdapter", {"strands": "Agent MultiAgentBase"}),
    "claude-agent": Framework("from_claude_agent", "ClaudeAgentAdapter", {"claude_agent_sdk": "ClaudeAgentOptions"}),
    "dspy": Framework("from_dspy", "DSPyAdapter", {"dspy": "Module"}),
    "a2a": Framework("from_a2a", "A2AAdapter", {"a2a_pb2": "AgentCard", "a2a": "AgentCard"}),
    "http": Framework("from_http", "HTTPAdapter", {}),
    "command": Framework("from_command", "CommandAdapter", {}),
}
HELPERS = {framework.helper: extra for extra, framework in FRAMEWORKS.items()}


def framework_of(agent: object) -> str | None:
    for extra, framework in FRAMEWORKS.items():
        if any(has_base(agent, package, *names.split()) for package, names in framework.agent_classes.items()):
            return extra
    return None


def not_installed(extra: str, agent: object = None) -> AdapterNotInstalled:
    if has_base(agent, "autogen_agentchat", "ChatAgent", "Team"):
        extra = "agentchat"  # `autogen` would bring the classic package too, and an older openai with it
    return AdapterNotInstalled(
        f"This needs the extra entropy[{extra}], which is not installed. Install it with: {install_command(extra)}"
    )


def helper(name: str) -> Callable[..., BaseAdapter]:
    """A ``from_*`` function. It has the keywords and the docstring of its adapter's class, if that is installed."""
    extra = HELPERS[name]
    module = "entropy_" + extra.replace("-", "_")

    def bind(*args: Any, **options: Any) -> BaseAdapter:
        if find_spec(module) is None:
            raise not_installed(extra, args[0] if args else options.get("agent"))
        bound: BaseAdapter = getattr(import_module(module), FRAMEWORKS[extra].adapter_class)(*args, **options)
        return bound

    bind.__module__, bind.__name__, bind.__qualname__ = "entropy", name, name
    bind.__doc__ = f"Bind an agent. This needs the extra ``entropy[{extra}]``, which takes ``*args`` and ``**options``."
    if find_spec(module) is not None:
        adapter_class = getattr(import_module(module), FRAMEWORKS[extra].adapter_class)
        bind.__doc__, vars(bind)["__signature__"] = adapter_class.__doc__, inspect.signature(adapter_class)
    return bind


@hookimpl
def entropy_missing_adapter(agent: object) -> AdapterNotFound | None:
    if (extra := framework_of(agent)) is None:
        return None
    if not any(plugin.name == extra for plugin in manager().plugins.values()):
        return not_installed(extra, agent)
    kind = f"{type(agent).__module__}.{type(agent).__qualname__}"
    return AdapterNotFound(f"The {extra} adapter is installed, but failed or does not take a {kind}.")


@hookimpl
def entropy_workspace(folder: Any) -> Any:
    from ._workspaces import Workspace

    return Workspace(folder)
