"""The public way to watch, delay, replace or fail a trial's calls."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import AdapterError, UsageError
from ..records.exchange import Caller
from ..records.prompt import Prompt
from ..records.run import AgentRun


@dataclass(frozen=True)
class ModelRequest:
    """A call that is about to go to a model. Its headers, and so its key, are not here.

    Attributes:
        prompt: What it asks: the model, the messages and the tools, with their digests.
        host: Where it is going.
        body: The bytes that are sent.
        caller: Who makes it: the ``"agent"``, a ``"setup"``, a ``"check"``, or what plays the ``"user"``.
        turn: The turn of the conversation, from 0.
        error_body: Gives the body of an error in its API, from a status and a message.
    """

    prompt: Prompt
    host: str
    body: bytes = field(repr=False)
    caller: Caller = "agent"
    turn: int = 0
    error_body: Callable[[int, str], bytes] = field(kw_only=True, repr=False, compare=False)


@dataclass(frozen=True)
class ModelReply:
    """A model's reply as the client gets it. A failure that an interceptor gives is never resent or excused.

    Attributes:
        body: Its bytes, decompressed. For a streamed request, the whole stream.
        status: The HTTP status.
        content_type: The media type.
        headers: Other headers for the client, such as ``retry-after``. Those of a real reply are not here.
        cut: Whether the connection drops after ``body``, before the reply's end.
        recorded: Whether it is from a record, which already shows the work of the interceptors further in. They still
            see the call, so that they keep their counts, but what they return is ignored.
        counted: Whether its tokens and cost count, as if the model had just given it.
        reused: Like ``counted``, but the call is marked as one that nobody paid for, and a budget leaves it out.
        skipped: Seconds that count toward the trial's latency and timeout, although nobody waited for them.
    """

    body: bytes
    status: int = 200
    content_type: str = "application/json"
    headers: Mapping[str, str] = field(default_factory=dict)
    cut: bool = False
    recorded: bool = False
    counted: bool = False
    reused: bool = False
    skipped: float = 0.0

    @classmethod
    def error(cls, request: ModelRequest, status: int, message: str, **headers: str) -> ModelReply:
        """An HTTP error in the form of the request's own API. An underscore in a header's name stands for a dash.

        Args:
            request: The request that it answers.
            status: The HTTP status.
            message: What its body says.
            **headers: Its headers, such as ``retry_after="2"``.
        """
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return cls(request.error_body(status, message), status, headers=named)


@dataclass(frozen=True)
class ToolRequest:
    """A tool that the agent is about to run.

    Attributes:
        name: The tool's name.
        arguments: What it is given, by name.
    """

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ToolResult:
    """What an interceptor gives the agent as a tool's result.

    Attributes:
        value: The result, which may be ``None``.
    """

    value: Any


class Interceptor:
    """Sees the calls of one attempt at a trial. Override what you need, and attach it with ``intercepted``.

    Each method may be sync or async, whichever the agent is. A sync method for a model or tool call runs where
    the call is made, which may be the event loop, so make it async if it waits.
    Calls that run in parallel reach it in parallel.

    An exception from a tool method reaches the agent as the tool's own. One from any other method is a fault of the
    interceptor, and makes the trial a check error.

    Example:
        >>> class NoRefunds(Interceptor):
        ...     def before_tool(self, request):
        ...         if request.name == "refund":
        ...             raise PermissionError("refunds are switched off")
    """

    wants_another_attempt = False  # if it is set when the attempt ends, the trial runs once more, whatever its grade

    def before_turn(self, input: Any) -> Any:
        """Gives the input that the agent gets in this turn. Model calls made here are the user's, not the agent's.

        Args:
            input: What the agent would get otherwise.
        """
        return input

    def after_turn(self, run: AgentRun) -> AgentRun | Awaitable[AgentRun]:
        """Gives the run that is graded and kept for this turn, such as a copy with more ``metadata``.

        Args:
            run: What the agent did in this turn.
        """
        return run

    def before_model(self, request: ModelRequest) -> ModelReply | Awaitable[ModelReply | None] | None:
        """Return a reply in place of the model's, which is then not called and costs nothing. ``None`` calls it.

        Args:
            request: The call that is about to be sent.
        """
        return None

    def after_model(self, request: ModelRequest, reply: ModelReply) -> ModelReply | Awaitable[ModelReply | None] | None:
        """Return another reply, or ``None`` to keep this one. With this method, a stream is read whole first.

        Args:
            request: The call that was sent.
            reply: What came back.
        """
        return None

    def before_tool(self, request: ToolRequest) -> ToolResult | Awaitable[ToolResult | None] | None:
        """Return a result, or raise, in place of the tool, which then does not run. ``None`` lets it run.

        Args:
            request: The tool that is about to run, and its arguments.
        """
        return None

    def after_tool(self, request: ToolRequest, result: Any) -> ToolResult | Awaitable[ToolResult | None] | None:
        """Return another result for a tool that has run. ``None`` keeps its own.

        Args:
            request: The tool that ran, and its arguments.
            result: What it returned.
        """
        return None

    def on_stray(self, prompt: Prompt) -> None:
        """Told of each model call that no other method will see, before it is sent. It must be sync.

        That is a call from a thread with no trial, which may be for any trial that is running, or this trial's own
        call to an API that the wire cannot read. To refuse it, raise; its caller gets that error.

        Args:
            prompt: What the call asks. If it cannot be read, its ``dialect`` is ``"unread"``, and it has no messages.
        """

    def on_error(self, error: BaseException) -> Awaitable[None] | None:
        """Called with each exception that the agent or one of its tools raised, when its turn has ended.

        Args:
            error: The exception.
        """
        return None

    def finish(self) -> str | Awaitable[str | None] | None:
        """Called when the trial has been graded. Return a reason why it should not count, to make it a check error."""
        return None


class InterceptorFailed(AdapterError):
    """An interceptor raised, which says nothing of the agent."""


class CannotIntercept(UsageError):
    """Raise this from an interceptor's ``before_turn`` or ``after_turn`` to refuse the agent. It ends the whole run."""


def overriding(interceptors: tuple[Interceptor, ...], method: str) -> list[Interceptor]:
    return [one for one in interceptors if getattr(type(one), method) is not getattr(Interceptor, method)]
