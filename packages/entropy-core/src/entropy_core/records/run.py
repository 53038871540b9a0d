"""The record of one run of an agent, and what goes in and comes out live."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ..errors import AdapterError
from ..text.values import as_text
from .error import RunError
from .events import BUILDS_SAFELY, Event, LLMCall, Message, ToolCall, metered, total


def _restart_ids() -> None:
    global _next_id
    _next_id = map(f"{os.urandom(10).hex()}{{:012x}}".format, itertools.count()).__next__


_next_id: Callable[[], str]
_restart_ids()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_ids)


def _as_error(value: Any) -> Any:
    if isinstance(value, BaseException):
        return RunError.from_exception(value)
    return RunError(type="Error", message=value) if isinstance(value, str) else value


class AgentRun(BaseModel):
    """What an agent was given, what it did, and what it answered. It is a frozen pydantic model, also named ``Trace``.

    Attributes:
        run_id: A unique id, made if none is given.
        input: What the agent was sent. In a conversation, the list of the turns' inputs.
        output: The answer itself: text, or your structured object. In a conversation, the last answer.
        events: Every ``LLMCall``, ``ToolCall`` and ``Message``, in the order in which they started.
        error: Why there is no answer, or ``None``. An exception or text given here becomes a ``RunError``.
        latency_ms: How long the agent took.
        tags: Labels that the adapter gave the run.
        metadata: Further facts from the adapter or an interceptor, such as the faults that were injected.
        started_at: When it began, in seconds since 1970.
        turn_outputs: In a conversation, the answer of each turn.

    Example:
        >>> run = AgentRun(input="Refund order 7", output="Done.", events=[ToolCall("refund", {"order": 7})])
        >>> [call.name for call in run.tool_calls]
        ['refund']
    """

    model_config: ClassVar[ConfigDict] = ConfigDict(frozen=True, extra="forbid", defer_build=BUILDS_SAFELY)

    run_id: Annotated[str, AfterValidator(lambda given: given or _next_id())] = Field(default="", validate_default=True)
    input: Any = None
    output: Any = None
    events: tuple[Annotated[Event, Field(discriminator="type")], ...] = ()
    error: Annotated[RunError | None, BeforeValidator(_as_error)] = None
    latency_ms: float | None = None
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = Field(default_factory=dict)
    started_at: float | None = None
    turn_outputs: tuple[Any, ...] = ()
    """In a conversation, the answer of each turn; ``input`` is then the list of the turns' inputs."""

    @property
    def llm_calls(self) -> tuple[LLMCall, ...]:
        """The model calls among the events, in order."""
        return tuple(event for event in self.events if event.type == "llm_call")

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        """The tool calls among the events, in order."""
        return tuple(event for event in self.events if event.type == "tool_call")

    @property
    def messages(self) -> tuple[Message, ...]:
        """The messages, handoffs and delegations among the events, in order."""
        return tuple(event for event in self.events if event.type == "message")

    @property
    def input_text(self) -> str:
        """The input as text. Anything that is not text is given as JSON."""
        return as_text(self.input)

    @property
    def output_text(self) -> str:
        """The answer as text. Anything that is not text is given as JSON, and no answer as ``""``."""
        return as_text(self.output)

    @property
    def final_output(self) -> Any:
        """Another name for ``output``."""
        return self.output

    @property
    def input_tokens(self) -> int | None:
        """The prompt tokens of all model calls, cached ones too. ``None`` if there is no call or any is unknown."""
        return total(call.input_tokens for call in metered(self.llm_calls))

    @property
    def output_tokens(self) -> int | None:
        """The reply tokens of all model calls. ``None`` if there is no call or any is unknown."""
        return total(call.output_tokens for call in metered(self.llm_calls))

    def raise_for_error(self) -> None:
        """Raise ``AdapterError`` if the run failed."""
        if self.error is not None:
            raise AdapterError(str(self.error), self)


Trace = AgentRun
"""Another name for ``AgentRun``."""
_FIELDS = set(AgentRun.model_fields)
_set = object.__setattr__


def trusted_run(input: Any, output: Any, events: tuple[Event, ...], latency_ms: float, started_at: float) -> AgentRun:
    """Make a run from parts that are valid already. Validation, or ``model_construct``, would slow every trial."""
    run = object.__new__(AgentRun)
    fields = {
        "run_id": _next_id(),
        "input": input,
        "output": output,
        "events": events,
        "error": None,
        "latency_ms": latency_ms,
        "tags": (),
        "metadata": {},
        "started_at": started_at,
        "turn_outputs": (),
    }
    _set(run, "__dict__", fields)
    _set(run, "__pydantic_fields_set__", _FIELDS)
    _set(run, "__pydantic_extra__", None)
    _set(run, "__pydantic_private__", None)
    return run


def has_unread_call(run: AgentRun) -> bool:
    """Whether it has a call to an API that the wire cannot read, and that nobody reported."""
    return any(call.origin == "wire" and call.host is None for call in run.llm_calls)


def in_later_run(event: Event, earlier_calls: int, **changes: Any) -> Event:
    """A copy of an event for a trace that has so many model calls before it, with its ``step`` raised by those."""
    if event.type != "llm_call" and event.step is not None:
        changes["step"] = event.step + earlier_calls
    return event.model_copy(update=changes)


def join_turns(inputs: Sequence[Any], runs: Sequence[AgentRun]) -> AgentRun:
    """The runs of a conversation's turns, as one.

    Args:
        inputs: What was said in each turn.
        runs: The run of each turn that was taken.
    """
    events: list[Event] = []
    calls = 0
    for turn, run in enumerate(runs):
        events += [in_later_run(event, calls, turn=turn) for event in run.events]
        calls += len(run.llm_calls)
    return AgentRun(
        input=list(inputs),
        output=runs[-1].output,
        events=tuple(events),
        error=runs[-1].error,
        latency_ms=sum(run.latency_ms or 0.0 for run in runs),
        tags=tuple(dict.fromkeys(tag for run in runs for tag in run.tags)),
        metadata={key: value for run in runs for key, value in run.metadata.items()},
        started_at=runs[0].started_at,
        turn_outputs=tuple(run.output for run in runs),
    )


def one_turn(run: AgentRun, turn: int) -> AgentRun:
    """The part of a conversation's run that belongs to one turn."""
    events = tuple(event for event in run.events if event.turn == turn)
    return run.model_copy(update={"input": run.input[turn], "output": run.turn_outputs[turn], "events": events})


@dataclass(frozen=True)
class AgentInput:
    """An input, and the context that goes with it.

    Attributes:
        query: What the agent is sent.
        context: Values that are passed beside it. What they become depends on the adapter.
    """

    query: Any
    context: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class StreamEvent:
    """One thing that happens in ``run_stream``.

    Attributes:
        type: ``"run_start"``, ``"text_delta"``, ``"llm_call"``, ``"tool_call"``, ``"message"``, ``"error"`` or, last of
            all, ``"run_end"``.
        data: In that order: the input, a piece of text, the ``LLMCall``, the ``ToolCall``, the ``Message``, the
            ``RunError``, or the whole ``AgentRun``.
    """

    type: Literal["run_start", "text_delta", "llm_call", "tool_call", "message", "error", "run_end"]
    data: Any = None
