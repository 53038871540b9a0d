"""Run an LLM agent many times, and learn how often it works, how much it varies and where it goes wrong."""

import importlib as _importlib
import typing as _typing

from ._adapters.base import AgentAdapter, BaseAdapter
from ._adapters.deps import TrialDeps
from ._adapters.generic import GenericAdapter, from_custom, wrap
from ._adapters.probing import has_base, require_attributes
from ._adapters.tracing import record, traced_tool
from ._calls.builder import TraceBuilder
from ._calls.pending import PendingLLMCall, PendingToolCall
from ._checks import require_whole
from ._errors import (
    AdapterError,
    AdapterNotFound,
    AdapterNotInstalled,
    DatasetError,
    EntropyError,
    EntropyWarning,
    LogError,
    UsageError,
)
from ._identity.secrets import Redactor
from ._identity.values import as_text, printable
from ._plugins.factory import Adapter, AdapterPlugin, PluginInfo, adapter, find_adapter, list_adapters, list_plugins
from ._plugins.frameworks import HELPERS as _HELPERS
from ._plugins.frameworks import helper as _helper
from ._plugins.fresh import from_factory
from ._plugins.hookspecs import hookimpl
from ._plugins.importing import from_import
from ._plugins.manager import register_plugin
from ._records.error import RunError
from ._records.events import LLMCall, Message, ToolCall
from ._records.run import AgentInput, AgentRun, StreamEvent, Trace
from ._runtime.scope import TrialContext, current_trial
from ._runtime.threads import run_in_thread

if _typing.TYPE_CHECKING:
    from ._deferred import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'entropy' has no attribute {name!r}")
        globals()[name] = (
            _helper(name) if name in _HELPERS else getattr(_importlib.import_module("._deferred", __name__), name)
        )
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = "0.4.0"

__all__ = [
    "Adapter",
    "AdapterError",
    "AdapterNotFound",
    "AdapterNotInstalled",
    "AdapterPlugin",
    "AgentAdapter",
    "AgentInput",
    "AgentRun",
    "BaseAdapter",
    "Behavior",
    "Budget",
    "Case",
    "CaseInfo",
    "Change",
    "Comparison",
    "Dataset",
    "DatasetError",
    "Divergence",
    "EntropyError",
    "EntropyWarning",
    "Executor",
    "Experiment",
    "Failure",
    "Gate",
    "GenericAdapter",
    "LLMCall",
    "LogError",
    "Message",
    "PendingLLMCall",
    "PendingToolCall",
    "PluginInfo",
    "Price",
    "Redactor",
    "Results",
    "RunError",
    "Score",
    "ScoreChange",
    "ScoreSummary",
    "StreamEvent",
    "Suite",
    "ToolCall",
    "ToolChange",
    "Trace",
    "TraceBuilder",
    "Trial",
    "TrialContext",
    "TrialDeps",
    "TrialRunner",
    "Turn",
    "UsageError",
    "Verdict",
    "Workers",
    "adapter",
    "as_text",
    "close_to",
    "compare",
    "contains",
    "current_trial",
    "excludes",
    "find_adapter",
    "from_anthropic",
    "from_autogen",
    "from_command",
    "from_crewai",
    "from_custom",
    "from_factory",
    "from_google_adk",
    "from_http",
    "from_import",
    "from_langchain",
    "from_langgraph",
    "from_llamaindex",
    "from_mcp",
    "from_openai",
    "from_pydanticai",
    "from_smolagents",
    "from_strands",
    "has_base",
    "hookimpl",
    "json_subset",
    "judged",
    "list_adapters",
    "list_plugins",
    "matches",
    "printable",
    "record",
    "register_plugin",
    "require_attributes",
    "require_whole",
    "run_in_thread",
    "same_meaning",
    "traced_tool",
    "wrap",
]
