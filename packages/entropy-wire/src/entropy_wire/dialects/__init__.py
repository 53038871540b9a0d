"""Read the requests and replies of the model APIs, whichever client sent them."""

from entropy_core.records.prompt import AskedTool, Prompt, PromptMessage, ToolAnswer

from .known import dialect_for, error_body, named, read_completion
from .messages import read_messages
from .prompts import PromptReader, what_changed
from .redacting import redact_body, rewrite_body
from .shapes import Completion, Dialect

__all__ = [
    "AskedTool",
    "Completion",
    "Dialect",
    "Prompt",
    "PromptMessage",
    "PromptReader",
    "ToolAnswer",
    "dialect_for",
    "error_body",
    "named",
    "read_completion",
    "read_messages",
    "redact_body",
    "rewrite_body",
    "what_changed",
]
