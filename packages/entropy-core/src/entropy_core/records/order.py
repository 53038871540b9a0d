"""The order of a run's steps, as far as the agent decided it and timing did not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from ..errors import UsageError
from ..text.values import by_value
from .events import Event, Message, ToolCall

Action = ToolCall | Message
_MOST_WAYS = 5000


class _Lane:
    """A sequence of steps. Each step is the calls of one model reply, or a fork into parallel lanes."""

    def __init__(self) -> None:
        self.parts: dict[Hashable, list[Action] | dict[str, _Lane]] = {}

    def reply(self, key: Hashable) -> list[Action]:
        calls = self.parts.setdefault(("reply", key), [])
        assert isinstance(calls, list)
        return calls

    def fork(self, key: Hashable) -> dict[str, _Lane]:
        lanes = self.parts.setdefault(("fork", key), {})
        assert isinstance(lanes, dict)
        return lanes


def step_name(action: Action) -> str:
    return action.name if isinstance(action, ToolCall) else f"{action.kind} to {action.recipient}"


def step_key(action: Action) -> tuple[str, str]:
    return step_name(action), by_value(getattr(action, "arguments", None))


def _last_attempts(events: Iterable[Event]) -> list[Event]:
    """The events, with a tool call that was tried again replaced by its last attempt."""
    kept: list[Event] = []
    first: dict[Hashable, tuple[int, ToolCall]] = {}
    replies: Counter[tuple[str, ...]] = Counter()
    for event in events:
        if event.type == "llm_call":
            replies[event.branch] += 1
        elif event.type == "tool_call" and event.id:
            # Some servers number the calls of each reply from 0, so an id alone does not name a call.
            reply = (event.branch, replies[event.branch]) if event.step is None else event.step
            key = event.turn, reply, event.id, event.name
            place, earlier = first.get(key, (len(kept), None))
            if earlier is not None and (earlier.error is not None or step_key(earlier) == step_key(event)):
                kept[place], first[key] = event, (place, event)
                continue
            first[key] = len(kept), event
        kept.append(event)
    return kept


def _arrange(events: Iterable[Event]) -> _Lane:
    root = _Lane()
    for position, event in enumerate(_last_attempts(events)):
        step = None if event.type == "llm_call" else event.step
        lane = root
        for fork, name in zip(event.branch[::2], event.branch[1::2], strict=False):
            if step is not None:  # the same reply's calls outside the fork go first, whichever began first
                lane.reply((event.turn, step))
            lane = lane.fork((event.turn, fork)).setdefault(name, _Lane())
        if event.type == "tool_call" or (event.type == "message" and event.kind != "message"):
            lane.reply(position if step is None else (event.turn, step)).append(event)
    return root


def actions(events: Iterable[Event]) -> list[Action]:
    """The tool calls and handoffs. Those of one reply, and the lanes of a fork, are sorted by what they hold."""
    return _flatten(_arrange(events))


def _flatten(lane: _Lane) -> list[Action]:
    found: list[Action] = []
    for part in lane.parts.values():
        if isinstance(part, dict):
            found += [action for steps in sorted(map(_flatten, part.values()), key=_lane_key) for action in steps]
        else:
            found += sorted(part, key=step_key) if len(part) > 1 else part
    return found


def _lane_key(steps: list[Action]) -> tuple[list[str], list[tuple[str, str]]]:
    """The key by which parallel lanes are sorted. Names come before arguments, so arguments cannot change a path."""
    return list(map(step_name, steps)), list(map(step_key, steps))


# What is left to match is a series of stages. A stage is some parallel lanes, and a lane is a series again, or one
# call: a number with a bit for each expectation that it meets. Lanes are sorted, so that like lanes count once.
_Series = tuple[tuple["_Series | int", ...], ...]


def matched_in_order(events: Iterable[Event], wanted: Sequence[Callable[[ToolCall], bool]]) -> int:
    """How many expectations, from the first, are met in order, each by a call of its own.

    The calls of one reply, and calls in different lanes of a fork, may be taken in any order.
    """

    def bits(action: Action) -> int:
        return sum(1 << n for n, meets in enumerate(wanted) if isinstance(action, ToolCall) and meets(action))

    def series(lane: _Lane) -> _Series:
        return tuple(
            tuple(map(series, part.values())) if isinstance(part, dict) else tuple(map(bits, part))
            for part in lane.parts.values()
        )

    found = 0
    for stage in _pruned(series(_arrange(events)), 0):
        calls = [lane for lane in stage if isinstance(lane, int)]
        found = _match_calls(calls, found) if len(calls) == len(stage) else _match_lanes((stage,), found)
    return found


def _pruned(series: _Series, start: int) -> _Series:
    """The series without the calls that meet no expectation from ``start`` on, in its simplest form."""
    stages: list[tuple[_Series | int, ...]] = []
    for stage in series:
        lanes: list[_Series | int] = []
        for lane in stage:
            left = lane >> start << start if isinstance(lane, int) else _pruned(lane, start)
            if isinstance(left, tuple) and len(left) == 1:
                lanes += left[0]
            elif left:
                lanes.append(left)
        if len(lanes) == 1 and isinstance(lanes[0], tuple):
            stages += lanes[0]
        elif lanes:
            stages.append(tuple(sorted(lanes, key=repr)))
    return tuple(stages)


def _match_calls(calls: list[int], found: int) -> int:
    """Bipartite matching: an earlier expectation moves to another call if that frees one for the next."""
    owners: dict[int, int] = {}

    def assign(expectation: int, tried: set[int]) -> bool:
        for number, call in enumerate(calls):
            if call >> expectation & 1 and number not in tried:
                tried.add(number)
                if number not in owners or assign(owners[number], tried):
                    owners[number] = expectation
                    return True
        return False

    while assign(found, set()):
        found += 1
    return found


def _match_lanes(series: _Series, found: int) -> int:
    ways = {series}
    while ways := {_pruned(left, found + 1) for way in ways for left in _after_taking(way, found)}:
        found += 1
        if len(ways) > _MOST_WAYS:
            raise UsageError(
                f"expected_tools fits this run's parallel branches in over {_MOST_WAYS:,} ways. "
                "Give each expected call its arguments, or expect fewer."
            )
    return found


def _after_taking(series: _Series, expectation: int) -> Iterator[_Series]:
    """For each call that could meet an expectation, the calls that would be left.

    Only the first stage that can meet it is tried, since that leaves the most for later expectations.
    """
    for at, stage in enumerate(series):
        ways: list[_Series] = []
        for lane in set(stage):
            others = stage[: stage.index(lane)] + stage[stage.index(lane) + 1 :]
            if isinstance(lane, tuple):
                ways += [((left, *others), *series[at + 1 :]) for left in _after_taking(lane, expectation)]
            elif lane >> expectation & 1:
                ways.append((others, *series[at + 1 :]))
        if ways:
            yield from ways
            return
