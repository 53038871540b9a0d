"""Find which reported events are the very calls that the wire, or an inner agent, also saw."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from entropy_core.records.events import Event, tool_arguments
from entropy_core.text.values import plain

from ..calls.call import WireCall

_CLOCK_SLACK = 0.001


@dataclass(eq=False)
class Entry:
    """An event on its way into a trace. ``same`` is the reported entry that it has turned out to be."""

    event: Event
    time: tuple[float, ...]
    call: WireCall | None = None
    asked_by: Entry | None = None
    answered: bool = False
    built_in: bool = False  # a call of one of the provider's own tools
    recorded_whole: bool = False  # it was added when it had ended, so its times are the program's word
    tool_ids: set[str] = field(default_factory=set)
    original: Event | None = None  # as an inner agent gave it, which the outer one may have passed on
    same: Entry | None = None

    @property
    def as_replied(self) -> Event:
        """A served call costs no tokens, but an adapter reports those that its reply names."""
        if self.call is None or not self.call.served:
            return self.event
        reply = self.call.completion
        return self.event.model_copy(update={"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens})


_Rule = Callable[[Any, Any], Any]


def pair_calls(reported: Sequence[Entry], others: Sequence[Entry]) -> None:
    """The surest signs go first, so that a weak one never takes a call that belongs elsewhere."""
    rules: list[_Rule] = [
        _passed_on,
        lambda own, other: own.tool_ids & other.tool_ids and _during(own, other),
        lambda own, other: _during(own, other) and _same_reply(own.event, other.as_replied),
        lambda own, other: _during(own, other) and bool(own.event.error) == bool(other.event.error),
        lambda own, other: own.tool_ids & other.tool_ids,
        lambda own, other: _same_reply(own.event, other.as_replied) and not _before(own, other),
        lambda own, other: _during(own, other),
        lambda own, other: _recorded_whole(own, other) and bool(own.event.error) == bool(other.event.error),
    ]
    _pair(reported, others, rules)


def pair_tools(reported: Sequence[Entry], others: Sequence[Entry]) -> None:
    def alike(own: Any, other: Any, *names: str) -> bool:
        return all(getattr(own.event, name, None) == getattr(other.event, name, None) for name in ("type", *names))

    rules: list[_Rule] = [
        _passed_on,
        lambda own, other: getattr(own.event, "id", None) and alike(own, other, "id", "name"),
        lambda own, other: other.built_in and other.event.id and alike(own, other, "id"),
        lambda own, other: _same_lane(own, other) and alike(own, other, "name") and _same_arguments(own, other),
        lambda own, other: alike(own, other, "name", "sender", "recipient") and _same_arguments(own, other),
        lambda own, other: other.call and alike(own, other, "name") and not _before(own, other),
        lambda own, other: other.built_in and _same_reply_asked(own, other) and _same_arguments(own, other),
        _renamed,
    ]
    _pair(reported, others, rules)


def _pair(reported: Sequence[Entry], others: Sequence[Entry], rules: list[_Rule]) -> None:
    free, left = list(reported), list(others)
    for rule in rules:
        for other in left:
            if (own := next((own for own in free if rule(own, other)), None)) is not None:
                other.same = own
                free.remove(own)
        left = [other for other in left if other.same is None]
        if not (free and left):
            return


def _passed_on(own: Entry, other: Entry) -> bool:
    return own.event is other.original


def _during(own: Any, other: Any) -> bool:
    began, took = own.event.started_at, own.event.latency_ms
    if began is None or took is None or not began <= other.time[-1] <= began + took / 1000 + _CLOCK_SLACK:
        return False
    return not _another_model(own.event, other.as_replied)


def _before(own: Entry, other: Entry) -> bool:
    """Whether the reported event had ended before the other's request was made."""
    began, asker = own.event.started_at, other.asked_by or other
    return began is not None and began + (getattr(own.event, "latency_ms", 0) or 0) / 1000 < asker.time[-1]


def _same_reply(own: Any, other: Any) -> bool:
    if own.output_tokens and other.output_tokens:
        return (own.input_tokens, own.output_tokens) == (other.input_tokens, other.output_tokens) and (
            not (own.output_text and other.output_text) or own.output_text.strip() in other.output_text
        )
    return bool(own.output_text) and own.output_text == other.output_text


def _recorded_whole(own: Any, other: Any) -> bool:
    """A program's own ``record(LLMCall(...))`` may hold anything, so it is the call unless it is plainly another."""
    whole = own.event.started_at is None or own.recorded_whole
    return whole and not _another_model(own.event, other.as_replied)


def _another_model(own: Any, other: Any) -> bool:
    """Both the name and the usage differ. A name alone may be an alias, and usage alone an estimate."""
    names = [name for name in (other.model, other.response_model) if name]
    named_apart = bool(own.model and names) and not any(name in own.model or own.model in name for name in names)
    if other.origin == "wire" and other.host is None:  # it could not be read, so its name is all that we have
        return named_apart
    return named_apart and bool(own.output_tokens and other.output_tokens and own.output_tokens != other.output_tokens)


def _same_lane(own: Entry, other: Entry) -> bool:
    return other.call is not None and own.event.branch == other.call.branch


def _same_reply_asked(own: Entry, other: Entry) -> bool:
    """A framework may give a provider's tool a name and an id of its own."""
    asker = other.asked_by.same if other.asked_by else None
    return own.event.type == "tool_call" and asker is not None and own.asked_by is asker


def _same_arguments(own: Any, other: Any) -> bool:
    same = plain(getattr(own.event, "arguments", None)) == plain(getattr(other.event, "arguments", None))
    return same and not _before(own, other)


def _renamed(own: Any, other: Any) -> bool:
    """A traced function that the model knows by another name. Its result is what tells it from a helper's."""
    mine, seen = own.event, other.event
    if other.call is None or mine.type != "tool_call" or mine.name in other.call.prompt.tools or _before(own, other):
        return False
    if other.built_in or list(plain(mine.arguments).values()) != list(seen.arguments.values()):
        return False
    results = ({"input": plain(mine.result)}, plain(mine.result), {"input": str(mine.result)})
    return not other.answered or tool_arguments(seen.result) in results
