"""Start trials in order on a fixed number of workers."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Iterator
from time import monotonic

from .._results.gate import Gate, Rounds
from .collector import Collector
from .executor import Workers

Job = tuple[int, int]


class Scheduler:
    """Goes round the cases, so that a run cut short still covers them evenly."""

    def __init__(self, collector: Collector, trials: int, until: Gate | None, per_minute: float | None) -> None:
        self.retired = False  # its loop is blocked, and another scheduler has taken over
        self._collector, self._trials, self._until = collector, trials, until
        self._interval = 60 / per_minute if per_minute else 0.0
        self._next_start = 0.0
        self._pacing = asyncio.Lock()

    async def run(self, workers: Workers) -> None:
        collector, cases = self._collector, self._collector.by_case
        if self._until is None:
            return await self._run_rounds(range(self._trials), workers)
        # Waiting for whole rounds means that no trial is wasted, and none counts sooner for having been quick.
        stride, rounds = max(1, workers.slots // len(cases)), Rounds(len(cases))
        while rounds.count < self._trials:
            # A resumed run is judged on all that it has, and not on how it began.
            end = min(max(rounds.count + stride, collector.rounds_logged), self._trials)
            indexes = range(rounds.count, end)
            await self._run_rounds(indexes, workers)
            if not all(index in case for case in cases for index in indexes):
                return
            rounds.add([[case[index] for index in indexes] for case in cases])
            if self._until._decides(rounds.passed, rounds.failed, rounds.count):
                collector.stopped_early = rounds.count < self._trials
                return

    async def _run_rounds(self, indexes: range, workers: Workers) -> None:
        collector = self._collector
        cases = range(len(collector.by_case))
        jobs = ((case, index) for index in indexes for case in cases if collector.wants(case, index))
        put_back: deque[Job] = deque()
        while collector.may_go_on():
            slots = min(workers.slots, len(indexes) * len(cases))
            tasks = [asyncio.create_task(self._work(jobs, put_back, workers)) for _ in range(slots)]
            try:
                await asyncio.gather(*tasks)
            except BaseException:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
                raise
            collector.flush()
            if not collector.holding:
                return

    async def _work(self, jobs: Iterator[Job], put_back: deque[Job], workers: Workers) -> None:
        collector, run = self._collector, workers.run
        while not collector.holding and (job := put_back.popleft() if put_back else next(jobs, None)):
            if self._interval:
                async with self._pacing:
                    if not collector.holding:
                        await asyncio.sleep(self._next_start - monotonic())
                        self._next_start = monotonic() + self._interval
                if collector.holding:
                    return put_back.append(job)
            trial = await run(*job)
            if self.retired:
                return
            collector.add(trial)
