"""Find which reported events are the same calls that the wire, or an inner agent, also saw."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from entropy_core.records.events import Event, tool_arguments
from entropy_core.text.values import plain

from ..calls.call import WireCall

_CLOCK_SLACK = 0.001


@dataclass(eq=False)
class Entry:
    """An event that is being merged into a trace."""

    event: Event
    time: tuple[float, ...]  # to sort by: when each job of a thread pool around it was submitted, then its own time
    call: WireCall | None = None  # the request that the wire read it from
    asked_by: Entry | None = None  # the model call that asked for this tool or handoff
    answered: bool = False  # a later request held this tool's result
    built_in: bool = False  # a call of one of the provider's own tools
    added_afterwards: bool = False  # the caller gave its times, so they may not match the wire's
    original: Event | None = None  # the inner agent's own object, which the outer agent may have reported again
    span: Entry | None = None  # the adapter's model call that was open when this request was sent
    same: Entry | None = None  # the reported entry that is the same call


_Rule = Callable[[Any, Any], Any]


def pair_calls(reported: Sequence[Entry], others: Sequence[Entry]) -> None:
    """Match each span with a request that was sent inside it. Its other requests, such as failed tries, stay apart.

    A reported call with no request inside is either a model off the wire, or a second account of a request: from
    ``record``, from a returned ``AgentRun``, or from a callback that ran in another context than its request.
    """
    for span in reported:
        # The code that reads a stream runs inside its span, and may call another model.
        inside = [other for other in reversed(others) if other.span is span and not _another_model(span.event, other)]
        if inside:
            next((other for other in inside if _same_reply(span, other)), inside[0]).same = span
    matched = {other.same for other in others}
    rules: list[_Rule] = [
        _passed_on,
        lambda own, other: _same_reply(own, other) and not (_before(own, other) or _parallel(own, other)),
        lambda own, other: _could_be(own, other) and bool(own.event.error) == bool(other.event.error),
        lambda own, other: _could_be(own, other) and _is_timed(own),
    ]
    _pair([own for own in reported if own not in matched], [other for other in others if other.same is None], rules)


def pair_wrappers(reported: Sequence[Any], others: Sequence[Entry]) -> None:
    """A model that wraps another reports the inner one's reply and usage again. Mark it as the same call."""
    matched = {other.same: other for other in others if other.same is not None}
    for own in reported:
        if own not in matched and own.event.output_tokens and _is_timed(own):
            inner = (other.same for other in matched.values() if _same_reply(own, other) and _could_be(own, other))
            own.same = next(inner, None)


def pair_tools(reported: Sequence[Entry], others: Sequence[Entry]) -> None:
    def alike(own: Any, other: Any, *names: str) -> bool:
        return all(getattr(own.event, name, None) == getattr(other.event, name, None) for name in ("type", *names))

    rules: list[_Rule] = [
        _passed_on,
        lambda own, other: getattr(own.event, "id", None) and alike(own, other, "id", "name"),
        lambda own, other: other.built_in and other.event.id and alike(own, other, "id"),
        lambda own, other: _same_branch(own, other) and alike(own, other, "name") and _same_arguments(own, other),
        lambda own, other: alike(own, other, "name", "sender", "recipient") and _same_arguments(own, other),
        lambda own, other: other.call and alike(own, other, "name") and not _before(own, other),
        lambda own, other: other.built_in and _same_reply_asked(own, other) and _same_arguments(own, other),
        _renamed,
    ]
    _pair(reported, others, rules)


def _pair(reported: Sequence[Entry], others: Sequence[Entry], rules: list[_Rule]) -> None:
    """Give the surest rules first, so that a weak one never takes a call that belongs elsewhere."""
    free, left = list(reported), list(others)
    for rule in rules:
        for other in left:
            if (own := next((own for own in free if rule(own, other)), None)) is not None:
                other.same = own
                free.remove(own)
        left = [other for other in left if other.same is None]


def _passed_on(own: Entry, other: Entry) -> bool:
    return own.event is other.original


def _is_timed(own: Entry) -> bool:
    return own.event.started_at is not None and not own.added_afterwards


def _could_be(own: Any, other: Any) -> bool:
    """Whether neither the model, the time nor the branch tells two model calls apart."""
    mine, began = own.event, own.event.started_at
    if _another_model(mine, other) or _parallel(own, other):
        return False
    if not _is_timed(own):
        return True
    return bool(began <= other.time[-1] <= began + (mine.latency_ms or 0) / 1000 + _CLOCK_SLACK)


def _parallel(own: Entry, other: Entry) -> bool:
    """Whether the reported event and the request are in branches that have parted."""
    return other.call is not None and any(a != b for a, b in zip(own.event.branch, other.call.branch, strict=False))


def _before(own: Entry, other: Entry) -> bool:
    """Whether the reported event had ended before the other's request was made."""
    began, asker = own.event.started_at, other.asked_by or other
    return began is not None and began + (getattr(own.event, "latency_ms", 0) or 0) / 1000 < asker.time[-1]


def _usage(entry: Any) -> tuple[int | None, int | None]:
    """A reply that an interceptor served costs no tokens, but the agent reports those that the reply names."""
    reply = entry.call.completion if entry.call is not None and entry.call.served else entry.event
    return reply.input_tokens, reply.output_tokens


def _same_reply(own: Any, other: Any) -> bool:
    mine, seen = own.event.output_text, other.event.output_text
    if _usage(own)[1] and _usage(other)[1]:
        return _usage(own) == _usage(other) and (not (mine and seen) or mine.strip() in seen)
    return bool(mine) and mine == seen


def _another_model(own: Any, other: Any) -> bool:
    """Whether both the name and the usage differ. A name alone may be an alias, and usage alone an estimate."""
    seen, tokens = other.event, _usage(other)[1]
    names = [name for name in (seen.model, seen.response_model) if name]
    named_apart = bool(own.model and names) and not any(name in own.model or own.model in name for name in names)
    if seen.origin == "wire" and seen.host is None:  # its reply could not be read, so only its name is known
        return named_apart
    return named_apart and bool(own.output_tokens and tokens and own.output_tokens != tokens)


def _same_branch(own: Entry, other: Entry) -> bool:
    return other.call is not None and own.event.branch == other.call.branch


def _same_reply_asked(own: Entry, other: Entry) -> bool:
    """Whether one reply asked for both. A framework may give a provider's tool a name and an id of its own."""
    asker = other.asked_by.same if other.asked_by else None
    return own.event.type == "tool_call" and asker is not None and own.asked_by is asker


def _same_arguments(own: Any, other: Any) -> bool:
    same = plain(getattr(own.event, "arguments", None)) == plain(getattr(other.event, "arguments", None))
    return same and not _before(own, other)


def _renamed(own: Any, other: Any) -> bool:
    """Whether a traced function is the tool under another name. A helper of the tool would have another result."""
    mine, seen = own.event, other.event
    if other.call is None or mine.type != "tool_call" or mine.name in other.call.prompt.tools or _before(own, other):
        return False
    if other.built_in or list(plain(mine.arguments).values()) != list(seen.arguments.values()):
        return False
    results = ({"input": plain(mine.result)}, plain(mine.result), {"input": str(mine.result)})
    return not other.answered or tool_arguments(seen.result) in results
