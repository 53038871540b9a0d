"""Start trials on a fixed number of workers. A plain run is an experiment of one agent."""

import asyncio
import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from time import monotonic
from typing import Protocol

from .collector import Collector
from .executor import Workers

Batch = Mapping[Collector, Sequence[int]]
"""For each agent that is still running, the rounds to run next, in rising order. A round is one trial of each case."""
_Job = tuple[Collector, int, int]


class StopRule(Protocol):
    """Decides how many rounds are run, as a gate does."""

    def batches(self, runs: Sequence[Collector], trials: int, slots: int) -> Iterator[Batch]:
        """Give a batch, look at the ``runs`` when it has ended, and give another or stop.

        No agent may get more than ``trials`` rounds. ``slots`` trials run at once.
        """


class Scheduler:
    """Starts one trial of each case and agent in turn, so that an early end or a drifting provider affects all alike.

    The agents share the workers, the rate limit and ``limit``, a function that gives a reason to stop once there is
    one. An agent whose provider is dead drops out. If that is the first agent, the others stop too, since they have
    nothing to be compared with.
    """

    def __init__(self, per_minute: float | None, limit: Callable[[], str | None] | None) -> None:
        self.retired = False  # its loop is blocked, and another has taken over
        self._limit, self._interval = limit, 60 / per_minute if per_minute else 0.0
        self._next_start = 0.0
        self._pacing = asyncio.Lock()

    async def run(self, workers: Mapping[Collector, Workers], batches: Iterable[Batch], slots: int) -> None:
        for batch in batches:
            jobs = _jobs(batch)
            waiting = deque(islice(jobs, slots))
            while waiting and self._may_go_on(*batch):
                waiting = deque(job for job in waiting if job[0].stop_reason is None)
                waiting += islice(jobs, slots - len(waiting))
                await _all([asyncio.create_task(self._work(workers, waiting, jobs)) for _ in waiting])
                for collector in batch:
                    collector.flush()
                if self.retired:
                    return

    async def _work(self, workers: Mapping[Collector, Workers], waiting: deque[_Job], jobs: Iterator[_Job]) -> None:
        """Run jobs until there are none left, or until the collector or the budget says to start no more."""
        while job := waiting.popleft() if waiting else next(jobs, None):
            collector, case, index = job
            if self._interval:
                async with self._pacing:
                    if not self._must_wait(collector):
                        await asyncio.sleep(self._next_start - monotonic())
                        self._next_start = monotonic() + self._interval
            if self._must_wait(collector):
                return waiting.appendleft(job)
            trial = await workers[collector].run(case, index)
            if self.retired:
                return
            collector.add(trial)

    def _must_wait(self, collector: Collector) -> bool:
        return collector.holding or (self._limit is not None and self._limit() is not None)

    def _may_go_on(self, first: Collector, *others: Collector) -> bool:
        for collector in (first, *others):
            collector.settle()
        reason = first.stop_reason or (self._limit() if self._limit else None)
        if reason is None and others and all(other.stop_reason for other in others):
            reason = others[0].stop_reason
        for collector in (first, *others) if reason else ():
            collector.stop_reason = reason
        return not (reason or first.holding)


def _jobs(batch: Batch) -> Iterator[_Job]:
    for index, _ in groupby(heapq.merge(*batch.values())):
        due = [collector for collector, rounds in batch.items() if index in rounds]
        # They take turns to go first, since the later ones may find a prompt in the provider's cache.
        orders = [due[first:] + due[:first] for first in range(len(due))]
        for case in range(len(due[0].cases)):
            for collector in orders[(index + case) % len(due)]:
                if collector.stop_reason is None and collector.wants(case, index):
                    yield collector, case, index


async def _all(tasks: list[asyncio.Task[None]]) -> None:
    """Wait for the tasks. However that ends, none is left running."""
    try:
        await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        raise
