"""The names for authors of adapters, interceptors and other plugins."""

from .adapters.base import AgentAdapter, BaseAdapter
from .adapters.deps import TrialDeps
from .adapters.finding import Adapter, declare_adapter, find_adapter
from .adapters.intercepted import intercepted
from .adapters.probing import has_base, require_attributes, require_framework
from .advice import setting
from .checks import require_whole
from .closures import values_named_by
from .errors import AdapterError, EntropyWarning, UnsupportedFramework, UsageError
from .hookspecs import hookimpl
from .intercepting.interceptors import CannotIntercept, Interceptor, ModelReply, ModelRequest, ToolRequest, ToolResult
from .intercepting.tools import wrong_arguments
from .plugins import find_gateway, find_workspace
from .records.chat import ChatImage, ChatMessage, as_chat, chat_text, is_chat
from .records.error import RunError
from .records.events import Event, LLMCall, Message, ToolCall
from .records.exchange import Exchange
from .records.faults import ErrorKind
from .records.prompt import Prompt
from .records.run import AgentInput, AgentRun, StreamEvent, Trace
from .runtime.current import TrialContext, current_trial
from .runtime.threads import run_in_thread
from .text.secrets import Redactor
from .text.values import as_text, brief, printable, private_copy
from .tracing.builder import TooManyModelCalls, TraceBuilder
from .tracing.conversation import Conversation
from .tracing.forks import Forks
from .tracing.mcp import call_mcp_tool
from .tracing.pending import PendingLLMCall, PendingToolCall
from .tracing.retrying import backoff
from .tracing.scope import off_the_wire

__all__ = [
    "Adapter",
    "AdapterError",
    "AgentAdapter",
    "AgentInput",
    "AgentRun",
    "BaseAdapter",
    "CannotIntercept",
    "ChatImage",
    "ChatMessage",
    "Conversation",
    "EntropyWarning",
    "ErrorKind",
    "Event",
    "Exchange",
    "Forks",
    "Interceptor",
    "LLMCall",
    "Message",
    "ModelReply",
    "ModelRequest",
    "PendingLLMCall",
    "PendingToolCall",
    "Prompt",
    "Redactor",
    "RunError",
    "StreamEvent",
    "TooManyModelCalls",
    "ToolCall",
    "ToolRequest",
    "ToolResult",
    "Trace",
    "TraceBuilder",
    "TrialContext",
    "TrialDeps",
    "UnsupportedFramework",
    "UsageError",
    "as_chat",
    "as_text",
    "backoff",
    "brief",
    "call_mcp_tool",
    "chat_text",
    "current_trial",
    "declare_adapter",
    "find_adapter",
    "find_gateway",
    "find_workspace",
    "has_base",
    "hookimpl",
    "intercepted",
    "is_chat",
    "off_the_wire",
    "printable",
    "private_copy",
    "require_attributes",
    "require_framework",
    "require_whole",
    "run_in_thread",
    "setting",
    "values_named_by",
    "wrong_arguments",
]
