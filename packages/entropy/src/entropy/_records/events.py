"""The things that happen during a run."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import VERSION, BaseModel, ConfigDict, Field

BUILDS_SAFELY = tuple(map(int, VERSION.split(".")[:2])) >= (2, 14)
"""Whether pydantic can build a model on first use in several threads at once. CrewAI pins one that cannot."""


class Record(BaseModel):
    """A frozen model that also takes its fields by position."""

    model_config: ClassVar[ConfigDict] = ConfigDict(frozen=True, extra="forbid", defer_build=BUILDS_SAFELY)

    if not TYPE_CHECKING:

        def __init__(self, /, *values: Any, **fields: Any) -> None:
            if values:
                names = list(type(self).model_fields)
                if len(values) > len(names):
                    raise TypeError(f"{type(self).__name__} has only {len(names)} fields")
                fields = dict(**dict(zip(names, values, strict=False)), **fields)
            super().__init__(**fields)


class LLMCall(Record):
    """One request to a model. Unknown usage is ``None``; ``input_tokens`` includes the cached ones."""

    model: str = ""
    input_text: str = ""
    output_text: str = ""
    input_tokens: int | None = Field(default=None, ge=0)
    output_tokens: int | None = Field(default=None, ge=0)
    latency_ms: float | None = None
    cached_tokens: int | None = Field(default=None, ge=0)
    cache_write_tokens: int | None = Field(default=None, ge=0)
    agent: str | None = None
    error: str | None = None
    turn: int = 0
    started_at: float | None = None
    type: Literal["llm_call"] = "llm_call"


class ToolCall(Record):
    """One use of a tool. ``step`` is the position in ``run.llm_calls`` of the call that asked for it."""

    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    result: Any = None
    error: str | None = None
    latency_ms: float | None = None
    id: str | None = None
    agent: str | None = None
    step: int | None = None
    turn: int = 0
    started_at: float | None = None
    type: Literal["tool_call"] = "tool_call"


class Message(Record):
    """One agent speaks to another, hands the conversation over, or delegates a task. ``step`` is as in a tool call."""

    sender: str
    recipient: str
    text: str = ""
    kind: Literal["message", "handoff", "delegation"] = "message"
    step: int | None = None
    turn: int = 0
    started_at: float | None = None
    type: Literal["message"] = "message"


Event = LLMCall | ToolCall | Message


def action_groups(events: Iterable[Event]) -> list[list[ToolCall | Message]]:
    """Tool calls and handoffs in order. Calls from one model response share a group, and have no order in it."""
    groups: list[list[ToolCall | Message]] = []
    steps: dict[tuple[int, int], list[ToolCall | Message]] = {}
    for event in events:
        if event.type == "llm_call" or (event.type == "message" and event.kind == "message"):
            continue
        group = [] if event.step is None else steps.setdefault((event.turn, event.step), [])
        if not group:
            groups.append(group)
        group.append(event)
    return groups


def metered(calls: Iterable[LLMCall]) -> list[LLMCall]:
    """The calls that used tokens: all but those that failed and reported none."""
    return [c for c in calls if c.error is None or c.input_tokens is not None or c.output_tokens is not None]


def total(counts: Iterable[int | None]) -> int | None:
    """A sum, unknown if there is nothing to add or any part is unknown."""
    parts = list(counts)
    known = [part for part in parts if part is not None]
    return sum(known) if parts and len(known) == len(parts) else None
