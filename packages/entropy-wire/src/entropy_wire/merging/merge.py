"""Make one trace of what an agent reported, what the wire saw, and what inner agents did, with each call once."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, zip_longest
from typing import Any

from entropy_core.records.events import Event, LLMCall, ToolCall
from entropy_core.text.values import as_text
from entropy_core.tracing.wire import Joined, Reported

from ..calls.call import TOKEN_COUNTS, WireCall
from ..dialects.shapes import BuiltInTool
from .conversations import answers, conversations, hosted_answers
from .pairing import Entry, pair_calls, pair_tools, pair_wrappers


@dataclass
class _Source:
    """The events of one conversation on the wire, or of one inner agent's run."""

    entries: list[Entry] = field(default_factory=list)
    busy: list[tuple[float, float]] = field(default_factory=list)  # from when to when it was at work
    ordered: bool = False  # a pool or an adapter has given it a place that does not depend on timing


def merge(reporter: Reported, seen: Sequence[WireCall]) -> tuple[tuple[Event, ...], list[Event]]:
    """All the events of a turn in order, and those of them that the agent or its adapter did not report."""
    reported, times, joined = reporter[:3]
    if len(seen) == 1 and not (reported or joined or seen[0].completion.tool_calls or seen[0].completion.hosted_calls):
        return (only := seen[0].event(),), [only]
    own = _entries(reported, lambda event: times.get(id(event)) or (event.started_at or 0.0,))
    own_calls = [entry for entry in own if entry.event.type == "llm_call"]
    for entry in own_calls:
        entry.added_afterwards = id(entry.event) in times
    sources = [*(_from_wire(calls, seen) for calls in conversations(seen)), *map(_from_inner_agent, joined)]
    others = sorted((entry for source in sources for entry in source.entries), key=lambda entry: entry.time[-1])
    other_calls, spans = [entry for entry in others if entry.event.type == "llm_call"], dict(enumerate(own_calls))
    for entry in other_calls:
        if entry.call is not None and entry.call.span is not None:
            entry.span = spans.get(entry.call.span)

    pair_calls(own_calls, other_calls)
    pair_wrappers(own_calls, other_calls)
    own = [entry for entry in own if entry.same is None]
    pair_tools([e for e in own if e.event.type != "llm_call"], [e for e in others if e.event.type != "llm_call"])
    own_tools = [entry.event for entry in own if isinstance(entry.event, ToolCall)]
    for source in sources:
        first = source.entries[0] if source.entries else None
        source.ordered |= reporter.framework and first is not None and first.same is not None
    _give_lanes([source for source in sources if not source.ordered])

    added = [entry for entry in others if entry.same is None and _happened(entry, own_tools, reporter)]
    for entry in others:
        if entry.same is not None:
            _enrich(entry.same, entry, reporter)
    _split_spans(other_calls)
    if not reporter.reports_model_calls:
        _give_messages_their_steps(own, others)
    _keep_order(own)
    ordered = _numbered(sorted([*own, *added], key=lambda entry: entry.time))
    return ordered, [entry.event for entry in added]


def _entries(events: Iterable[Event], time_of: Callable[[Event], tuple[float, ...]]) -> list[Entry]:
    entries = [Entry(event, time_of(event)) for event in events]
    calls = [entry for entry in entries if entry.event.type == "llm_call"]
    for entry in entries:
        if (step := getattr(entry.event, "step", None)) is not None and 0 <= step < len(calls):
            entry.asked_by = calls[step]
    return entries


def _from_wire(calls: list[WireCall], seen: Sequence[WireCall]) -> _Source:
    source = _Source(ordered=bool(calls[0].pool))
    for call, following in zip_longest(calls, calls[1:]):
        asker, ended = Entry(call.event(), (*call.pool, call.started_at), call), call.ended_at or math.inf
        source.entries.append(asker)
        source.busy.append((call.started_at, ended))
        # What the provider ran has happened, even if the reply then failed.
        for tool, answer in hosted_answers(call, seen) + (answers(call, following) if call.ok else []):
            outcome: dict[str, Any] = {}
            if answer is not None:
                outcome = {"error": as_text(answer.result)} if answer.is_error else {"result": answer.result}
            where: dict[str, Any] = {"started_at": call.ended_at, "origin": "wire", "branch": call.branch}
            event = ToolCall(name=tool.name, arguments=tool.arguments, id=tool.id, **outcome, **where)
            entry = Entry(event, (*call.pool, ended), call, asker, answer is not None)
            entry.built_in = isinstance(tool, BuiltInTool)
            source.entries.append(entry)
    return source


def _from_inner_agent(inner: Joined) -> _Source:
    began = inner.run.started_at or 0.0
    entries = _entries(inner.run.events, lambda event: (*inner.pool, event.started_at or began))
    _keep_order(entries)
    for entry in entries:
        event = entry.event
        # Forks are named within a run, so two inner agents could use the same name.
        names = event.branch[len(inner.branch) :] if event.branch[: len(inner.branch)] == inner.branch else event.branch
        branch = (*inner.branch, *(f"{inner.run.run_id} {name}" for name in names))
        entry.original = event
        entry.event = event.model_copy(
            update={"origin": "wire" if event.origin == "wire" else "joined", "branch": branch}
        )
    return _Source(entries, [(began, began + (inner.run.latency_ms or 0.0) / 1000)], bool(inner.pool))


def _happened(entry: Entry, reported: list[ToolCall], reporter: Reported) -> bool:
    """Whether to keep an event that was not reported. A tool that a reply asked for may never have run."""
    if entry.built_in or entry.call is None or entry.asked_by is None or not isinstance(entry.event, ToolCall):
        return True
    if entry.event.name in reporter.control_tools:
        return False
    if reporter.framework:
        began = entry.call.started_at
        in_a_tool = any(0 <= began - (t.started_at or 0) <= (t.latency_ms or 0) / 1000 for t in reported)
        return entry.asked_by.same is None and (reporter.reports_model_calls or in_a_tool)
    return not reported or (entry.answered and all(tool.name != entry.event.name for tool in reported))


def _enrich(own: Entry, other: Entry, reporter: Reported) -> None:
    """Add to a reported event what the wire knows better."""
    event, seen = own.event, other.event
    update: dict[str, Any] = {} if reporter.framework or event.branch else {"branch": seen.branch}
    if isinstance(event, LLMCall) and isinstance(seen, LLMCall):
        if other.call is not None or seen.host is not None:
            update |= {name: getattr(seen, name) for name in ("response_model", "host", "cost", "reused")}
        first, second = map(vars, (seen, event) if other.span is own else (event, seen))
        update |= {name: first[name] or second[name] for name in ("input_text", "output_text")}
        if None not in (seen.input_tokens, seen.output_tokens) or (other.call and other.call.completion.unread):
            update |= {name: getattr(seen, name) for name in TOKEN_COUNTS}
        if not event.model or (other.call and other.call.completion.fallback):  # the tokens are the fallback's
            update["model"] = seen.model
        if event.started_at is None or own.added_afterwards:
            own.time = other.time
        if event.started_at is None:
            update |= {"started_at": seen.started_at, "latency_ms": event.latency_ms or seen.latency_ms}
        elif event.latency_ms is not None and other.call is not None and other.call.waited:
            update["latency_ms"] = max(event.latency_ms - other.call.waited * 1000, 0.0)
    elif own.asked_by is None and (event.origin == "joined" or not reporter.reports_model_calls):
        own.asked_by = other.asked_by
        if isinstance(event, ToolCall) and isinstance(seen, ToolCall) and not reporter.reports_model_calls:
            update["id"] = event.id or seen.id
    if other.built_in and isinstance(event, ToolCall) and isinstance(seen, ToolCall):
        if event.name.startswith("mcp_server:"):  # PydanticAI names the server, and a criterion names the tool
            update |= {"name": seen.name, "arguments": seen.arguments}
        if event.error is None and (seen.error or event.result is None):
            update |= {"result": seen.result, "error": seen.error}
    own.event = event.model_copy(update=update)


def _split_spans(calls: list[Any]) -> None:
    """Give a span's other requests, such as failed tries, its agent's name, and narrow the span to its own request."""
    requests = {call.span: call for call in calls if call.span is not None and call.same is call.span}
    for extra in (call for call in calls if call.same is None and call.span in requests):
        span, own = extra.span, requests[extra.span]
        extra.event = extra.event.model_copy(update={"agent": span.event.agent})
        times = {"started_at": own.event.started_at, "latency_ms": own.event.latency_ms}
        span.time, span.event = own.time, span.event.model_copy(update=times)


def _give_messages_their_steps(own: list[Entry], others: list[Entry]) -> None:
    """A handoff belongs to the latest reply of its branch, like the tools that the same reply asked for."""
    replies = [entry for entry in others if entry.event.type == "llm_call" and entry.call is not None]
    for entry in own:
        if entry.event.type == "message" and entry.asked_by is None:
            before = [r for r in replies if r.event.branch == entry.event.branch and r.time[-1] <= entry.time[-1]]
            entry.asked_by = before[-1] if before else None


def _give_lanes(sources: list[_Source]) -> None:
    """Sources that were busy at the same moment become the lanes of one fork."""
    if len(sources) < 2:
        return
    fork = list(range(len(sources)))
    for (i, one), (j, other) in combinations(enumerate(sources), 2):
        if fork[i] != fork[j] and any(a < d and c < b for a, b in one.busy for c, d in other.busy):
            fork = [fork[i] if name == fork[j] else name for name in fork]
    for lane, source in enumerate(sources):
        if fork.count(fork[lane]) > 1:
            shared = min((len(entry.event.branch) for entry in source.entries), default=0)
            for entry in source.entries:
                branch = entry.event.branch
                branch = (*branch[:shared], f"at once {fork[lane]}", str(lane), *branch[shared:])
                entry.event = entry.event.model_copy(update={"branch": branch})


def _keep_order(entries: list[Entry]) -> None:
    """Make the times agree with the order of recording, within each job of a pool and outside any."""
    latest: dict[tuple[float, ...], float] = {}
    for entry in entries:
        job = entry.time[:-1]
        latest[job] = max(latest.get(job, 0.0), entry.time[-1])
        entry.time = (*job, latest[job])


def _numbered(entries: list[Entry]) -> tuple[Event, ...]:
    """The events, with each ``step`` naming its model call's new position."""
    steps = {entry: step for step, entry in enumerate(e for e in entries if e.event.type == "llm_call")}
    for entry in entries:
        if entry.asked_by is not None and entry.event.type != "llm_call":
            step = steps[entry.asked_by.same or entry.asked_by]
            if step != entry.event.step:
                entry.event = entry.event.model_copy(update={"step": step})
    return tuple(entry.event for entry in entries)
