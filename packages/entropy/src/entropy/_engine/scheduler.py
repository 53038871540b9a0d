"""Start trials in order on a fixed number of workers."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from time import monotonic
from typing import NamedTuple

from .._analysis.rounds import Rounds
from .collector import Collector
from .executor import Workers

Job = tuple[Collector, Workers, int, int]
"""Where a trial goes, where it runs, its case's position and its index."""


class Stopping(NamedTuple):
    """A gate's tests, the positions of the cases that they judge, and the rounds that a pass needs."""

    rounds: Rounds
    cases: Sequence[int]
    fewest_to_pass: int


class Dispatcher:
    """Keeps some workers busy with jobs, at the rate allowed."""

    def __init__(self, per_minute: float | None) -> None:
        self.retired = False  # its loop is blocked, and another has taken over
        self._interval = 60 / per_minute if per_minute else 0.0
        self._next_start = 0.0
        self._pacing = asyncio.Lock()

    async def _dispatch(self, jobs: Iterator[Job], put_back: deque[Job], slots: int) -> None:
        """Run jobs until there are no more, or their collectors are holding. No trial is in flight afterwards."""
        tasks = [asyncio.create_task(self._work(jobs, put_back)) for _ in range(slots)]
        try:
            await asyncio.gather(*tasks)
        except BaseException:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            raise

    async def _work(self, jobs: Iterator[Job], put_back: deque[Job]) -> None:
        while job := put_back.popleft() if put_back else next(jobs, None):
            collector, workers, case, index = job
            if self._interval:
                async with self._pacing:
                    if not collector.holding:
                        await asyncio.sleep(self._next_start - monotonic())
                        self._next_start = monotonic() + self._interval
            if collector.holding:
                return put_back.appendleft(job)
            trial = await workers.run(case, index)
            if self.retired:
                return
            collector.add(trial)


class Scheduler(Dispatcher):
    """Goes round the cases, so that a run cut short still covers them evenly."""

    def __init__(self, collector: Collector, trials: int, until: Stopping | None, per_minute: float | None) -> None:
        super().__init__(per_minute)
        self._collector, self._trials, self._until = collector, trials, until

    async def run(self, workers: Workers) -> None:
        collector, cases = self._collector, self._collector.by_case
        if self._until is None:
            return await self._run_rounds(range(self._trials), workers)
        # Waiting for whole rounds means that no trial is wasted, and none counts sooner for having been quick.
        stride, rounds = max(1, workers.slots // len(cases)), self._until.rounds
        while rounds.count < self._trials:
            # A resumed run is judged on all that it has, and not on how it began.
            end = min(max(rounds.count + stride, collector.rounds_logged), self._trials)
            indexes = range(rounds.count, end)
            await self._run_rounds(indexes, workers)
            if not all(index in case for case in cases for index in indexes):
                return
            rounds.add([collector.judged(case, indexes) for case in self._until.cases])
            found = rounds.findings()
            if found.decided and not (found.passes and rounds.count < self._until.fewest_to_pass):
                collector.stopped_early = rounds.count < self._trials
                return

    async def _run_rounds(self, indexes: range, workers: Workers) -> None:
        cases = range(len(self._collector.by_case))
        trials = ((case, index) for index in indexes for case in cases)
        await self.run_these(trials, len(indexes) * len(cases), workers)

    async def run_these(self, trials: Iterable[tuple[int, int]], number: int, workers: Workers) -> None:
        """Run a number of trials, each given as its case's position and its index, but for those that are done."""
        collector = self._collector
        jobs = ((collector, workers, case, index) for case, index in trials if collector.wants(case, index))
        put_back: deque[Job] = deque()
        while collector.may_go_on():
            await self._dispatch(jobs, put_back, min(workers.slots, number))
            collector.flush()
            if not collector.holding:
                return
