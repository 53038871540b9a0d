"""What a script is given, and what it may answer."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A model's call of a tool. Text as ``args`` is sent as it is, so that a script can send broken JSON."""

    name: str
    args: Json | str = field(default_factory=dict)


@dataclass(frozen=True)
class Usage:
    """Tokens of one reply. ``input`` includes ``cached``; each dialect reports them in its provider's way."""

    input: int = 11
    output: int = 7
    cached: int = 0


@dataclass
class Conversation:
    """What one request says, whatever its dialect.

    Attributes:
        tools: Names of the tools on offer.
        user: The user's messages, oldest first.
        results: Every tool result, as text.
        new_results: The tool results that follow the last user message.
        system: The system prompt; several are joined by line breaks.
        assistant: The text of the assistant's earlier replies.
        calls: The assistant's earlier tool calls.
        model: The model asked for.
        dialect: ``"chat"``, ``"responses"``, ``"anthropic"``, ``"gemini"`` or ``"ollama"``.
        stream: Whether a stream was asked for.
        number: Which request this is, counted from 1 in order of arrival.
        body: The request's JSON.
    """

    tools: list[str] = field(default_factory=list)
    user: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    _: KW_ONLY
    new_results: list[str] = field(default_factory=list)
    system: str = ""
    assistant: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    model: str = ""
    dialect: str = ""
    stream: bool = False
    number: int = 0
    body: Json = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Reply:
    """A model's answer: text, tool calls, or both.

    Attributes:
        text: Streamed in three pieces.
        tool: A tool to call with ``args``, ahead of any in ``calls``.
        calls: Tool calls made together.
        usage: ``None`` reports no usage at all.
        delay: Seconds to wait before answering.
        pause: After each piece of a stream, seconds to wait or an event to wait for.
    """

    text: str = ""
    tool: str = ""
    args: Json | str = field(default_factory=dict)
    _: KW_ONLY
    calls: Sequence[Call] = ()
    usage: Usage | None = Usage()
    delay: float = 0.0
    pause: float | threading.Event = 0.0

    @property
    def all_calls(self) -> list[Call]:
        """The call of ``tool``, if there is one, then ``calls``."""
        return [Call(self.tool, self.args), *self.calls] if self.tool else list(self.calls)


@dataclass(frozen=True)
class Fault:
    """An HTTP error, with a body in the provider's shape."""

    status: int = 500
    headers: Mapping[str, str] | None = None
    _: KW_ONLY
    message: str = "scripted failure"
    delay: float = 0.0


@dataclass(frozen=True)
class Drop:
    """A connection closed with no answer, or part of the way through ``during``."""

    during: Reply | None = None
    _: KW_ONLY
    delay: float = 0.0


Script = Callable[[Conversation], Reply | Fault | Drop]
