"""Start the trials of several variants in turn, so that a provider that drifts treats them all alike."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from .._analysis.margin import is_no_worse, is_settled
from .._analysis.pairing import Paired
from .._results.outcomes import may_have_passed, surely_passed
from .._results.trial import Usage
from .._stats.paired import Flips, count_flips, total
from .collector import Collector
from .cost import Budget
from .executor import Workers
from .scheduler import Dispatcher, Job

_NO_FLIPS = Flips(0, 0, 0)


@dataclass
class Lane:
    """One variant, and the rounds that it is to run next."""

    collector: Collector
    workers: Workers
    judged: Sequence[int]  # the positions of the cases that are not in quarantine
    rounds: range = range(0)
    # Against the first variant, with unknown outcomes counted against this one, and in its favour.
    least: Flips = _NO_FLIPS
    most: Flips = _NO_FLIPS

    @property
    def stopped(self) -> bool:
        return self.collector.stop_reason is not None


class Interleaver(Dispatcher):
    """The variants share the workers, the rate limit and the budget.

    One whose provider is dead drops out. If it is the first, the others have nothing to be compared with, and stop.
    """

    def __init__(self, trials: int, margin: float | None, budget: Budget | None, per_minute: float | None) -> None:
        super().__init__(per_minute)
        self._trials, self._margin, self._budget = trials, margin, budget

    async def run(self, lanes: Sequence[Lane]) -> None:
        self._lanes, self._slots = lanes, min(lane.workers.slots for lane in lanes)
        if self._margin is not None:
            return await self._run_until_settled(self._margin)
        for lane in lanes:
            lane.rounds = range(self._trials)
        await self._run_rounds(lanes)

    async def _run_until_settled(self, margin: float) -> None:
        first, *unsettled = self._lanes
        for lane in unsettled:  # a resumed variant is judged on all that it has, and not on how it began
            lane.rounds = range(min(lane.collector.rounds_logged, self._trials))
        while unsettled:
            first.rounds = range(first.rounds.stop, max(lane.rounds.stop for lane in [first, *unsettled]))
            await self._run_rounds([first, *unsettled])
            unsettled = [lane for lane in unsettled if self._needs_more(lane, margin)]
            stride = max(1, self._slots // (len(first.collector.by_case) * (1 + len(unsettled))))
            end = min(min((lane.rounds.stop for lane in unsettled), default=0) + stride, self._trials)
            for lane in unsettled:
                lane.rounds = range(lane.rounds.stop, max(lane.rounds.stop, end))
        first.collector.stopped_early = first.rounds.stop < self._trials and _has(first, range(first.rounds.stop))

    def _needs_more(self, lane: Lane, margin: float) -> bool:
        first = self._lanes[0]
        if self.retired or not (_has(first, lane.rounds) and _has(lane, lane.rounds)):
            return False
        old, new = (
            [t for case in one.judged for t in one.collector.judged(case, lane.rounds)] for one in (first, lane)
        )
        lane.least = total([lane.least, count_flips(map(may_have_passed, old), map(surely_passed, new))])
        lane.most = total([lane.most, count_flips(map(surely_passed, old), map(may_have_passed, new))])
        settled = is_settled(lane.least, lane.most, margin, len(self._lanes))
        if settled and not (is_no_worse(lane.least, margin) and _has_an_open_case(first, lane)):
            lane.collector.stopped_early = lane.rounds.stop < self._trials
            return False
        return lane.rounds.stop < self._trials

    async def _run_rounds(self, lanes: Sequence[Lane]) -> None:
        jobs, put_back = self._jobs(lanes), deque[Job]()
        size = sum(len(lane.rounds) * len(lane.collector.by_case) for lane in lanes)
        while size and self._may_go_on(lanes):
            put_back = deque(job for job in put_back if job[0].stop_reason is None)
            await self._dispatch(jobs, put_back, min(self._slots, size))
            for lane in lanes:
                lane.collector.flush()
            if self.retired or not put_back:
                return

    def _jobs(self, lanes: Sequence[Lane]) -> Iterator[Job]:
        for index in range(min(lane.rounds.start for lane in lanes), max(lane.rounds.stop for lane in lanes)):
            due = [lane for lane in lanes if index in lane.rounds]
            for case in range(len(lanes[0].collector.by_case)) if due else ():
                # They take turns to go first, since the later ones may find a prompt in the provider's cache.
                turn = (index + case) % len(due)
                for lane in due[turn:] + due[:turn]:
                    if not lane.stopped and lane.collector.wants(case, index):
                        lane.collector.holding |= self._over_budget() is not None
                        yield lane.collector, lane.workers, case, index

    def _may_go_on(self, lanes: Sequence[Lane]) -> bool:
        """Ask with no trial in flight."""
        first, *others = lanes
        for lane in lanes:
            if not lane.stopped:
                lane.collector.may_go_on()
        reason = self._over_budget() or first.collector.stop_reason
        if reason is None and all(lane.stopped for lane in others):
            reason = others[0].collector.stop_reason
        for lane in lanes if reason else ():
            lane.collector.stop_reason = reason
        return reason is None

    def _over_budget(self) -> str | None:
        if self._budget is None:
            return None
        collectors = [lane.collector for lane in self._lanes]
        spent = reduce(Usage.plus, (collector.spent for collector in collectors))
        return self._budget._reason_to_stop(spent, all(collector.enough_trials for collector in collectors))


def _has_an_open_case(first: Lane, lane: Lane) -> bool:
    """Whether a case has gone from all passes to none, and more rounds could confirm that or clear it."""
    rounds = range(lane.rounds.stop)
    before, after = ({str(case): one.collector.judged(case, rounds) for case in one.judged} for one in (first, lane))
    pairs = Paired(before, after, anytime=True).at_worst()
    return bool(pairs.collapsed(1)) and not pairs.regressed()


def _has(lane: Lane, rounds: range) -> bool:
    return all(index in case for case in lane.collector.by_case for index in rounds)
