"""The names for authors of adapters and plugins. Those that ``entropy`` also exports are the same objects."""

import importlib as _importlib
import typing as _typing

from ._adapters.base import AgentAdapter, BaseAdapter
from ._adapters.deps import TrialDeps
from ._adapters.intercepting import intercepted
from ._adapters.probing import has_base, require_attributes, require_framework
from ._advice import setting, spelling_settings
from ._calls.builder import TooManyModelCalls, TraceBuilder
from ._calls.chat import ChatImage, ChatMessage, as_chat, chat_text, is_chat
from ._calls.conversation import Conversation
from ._calls.dialects import (
    AskedTool,
    Completion,
    Prompt,
    PromptMessage,
    ToolAnswer,
    read_completion,
    read_messages,
    what_changed,
)
from ._calls.forks import Forks
from ._calls.interceptors import CannotIntercept, Interceptor, ModelReply, ModelRequest, ToolRequest, ToolResult
from ._calls.mcp import call_mcp_tool
from ._calls.pending import PendingLLMCall, PendingToolCall
from ._calls.retrying import backoff
from ._calls.sending import off_the_wire
from ._calls.throttle import Throttle
from ._calls.tools import wrong_arguments
from ._checks import require_number, require_whole
from ._errors import AdapterError, EntropyWarning, UnsupportedFramework, UsageError
from ._grading.reasoning import without_reasoning
from ._identity.closures import closure_of, values_named_by
from ._identity.secrets import Redactor
from ._identity.values import as_text, brief, printable, private_copy
from ._install import install_command
from ._plugins.factory import Adapter, Binding, declare_adapter, find_adapter
from ._plugins.hookspecs import hookimpl
from ._plugins.importing import import_named
from ._plugins.manager import plugin_commands
from ._records.error import RunError
from ._records.events import Event, LLMCall, Message, ToolCall
from ._records.exchange import Caller, Exchange, RequestDigests
from ._records.faults import ErrorKind, fault_kind
from ._records.run import AgentInput, AgentRun, StreamEvent, Trace
from ._results.wording import count, dollars, duration, percent, span
from ._runtime.programs import run_program
from ._runtime.scope import TrialContext, current_trial
from ._runtime.threads import run_in_thread

if _typing.TYPE_CHECKING:
    from ._analysis.compare import tool_changes
    from ._analysis.wording import Wording
    from ._engine.standalone import Attempts
    from ._replaying.forking import Forker
    from ._replaying.player import Replayer
    from ._replaying.recording import Recording
    from ._replaying.tokens import Evidence
    from ._results.importing import ImportedRun
else:
    # These load on first use, since an adapter needs neither the engine nor the analysis.
    _HOMES = {
        "Attempts": "._engine.standalone",
        "Evidence": "._replaying.tokens",
        "Forker": "._replaying.forking",
        "ImportedRun": "._results.importing",
        "Recording": "._replaying.recording",
        "Replayer": "._replaying.player",
        "Wording": "._analysis.wording",
        "tool_changes": "._analysis.compare",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'entropy.sdk' has no attribute {name!r}")
        return getattr(_importlib.import_module(_HOMES[name], __package__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Adapter",
    "AdapterError",
    "AgentAdapter",
    "AgentInput",
    "AgentRun",
    "AskedTool",
    "Attempts",
    "BaseAdapter",
    "Binding",
    "Caller",
    "CannotIntercept",
    "ChatImage",
    "ChatMessage",
    "Completion",
    "Conversation",
    "EntropyWarning",
    "ErrorKind",
    "Event",
    "Evidence",
    "Exchange",
    "Forker",
    "Forks",
    "ImportedRun",
    "Interceptor",
    "LLMCall",
    "Message",
    "ModelReply",
    "ModelRequest",
    "PendingLLMCall",
    "PendingToolCall",
    "Prompt",
    "PromptMessage",
    "Recording",
    "Redactor",
    "Replayer",
    "RequestDigests",
    "RunError",
    "StreamEvent",
    "Throttle",
    "TooManyModelCalls",
    "ToolAnswer",
    "ToolCall",
    "ToolRequest",
    "ToolResult",
    "Trace",
    "TraceBuilder",
    "TrialContext",
    "TrialDeps",
    "UnsupportedFramework",
    "UsageError",
    "Wording",
    "as_chat",
    "as_text",
    "backoff",
    "brief",
    "call_mcp_tool",
    "chat_text",
    "closure_of",
    "count",
    "current_trial",
    "declare_adapter",
    "dollars",
    "duration",
    "fault_kind",
    "find_adapter",
    "has_base",
    "hookimpl",
    "import_named",
    "install_command",
    "intercepted",
    "is_chat",
    "off_the_wire",
    "percent",
    "plugin_commands",
    "printable",
    "private_copy",
    "read_completion",
    "read_messages",
    "require_attributes",
    "require_framework",
    "require_number",
    "require_whole",
    "run_in_thread",
    "run_program",
    "setting",
    "span",
    "spelling_settings",
    "tool_changes",
    "values_named_by",
    "what_changed",
    "without_reasoning",
    "wrong_arguments",
]
