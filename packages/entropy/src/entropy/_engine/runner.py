"""Run one trial to its end, wherever that is."""

from __future__ import annotations

import asyncio
import concurrent.futures
import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any

from .._adapters.base import BaseAdapter
from .._dataset.case import Case
from .._records.error import RunError, describe
from .._records.run import AgentRun
from .._results.behavior import sign
from .._results.trial import NO_USAGE, Trial, Usage, usage_of
from .._runtime.loops import abandon_background_loop, is_background
from .._runtime.scope import TrialContext
from .attempt import Attempt, Outcome
from .cost import Pricer
from .retrying import backoff
from .warmup import prepare_for_concurrency
from .watchdog import GRACE_SECONDS, Watchdog

_LOOP_BLOCKED = (
    "Blocking code in an async agent held up the event loop, so other trials waited too, and may have timed out "
    "through no fault of their own. Make the agent a plain def, or await its slow calls."
)


@dataclass
class TrialRunner:
    """Everything needed to run any trial of a run. An executor pickles it and calls it in its workers."""

    agent: BaseAdapter
    cases: Sequence[Case]
    concurrency: int
    _seed: int
    _seeds_globals: bool
    _timeout: float | None
    _retries: int
    _behavior: Callable[[AgentRun], Any] | None
    _pricer: Pricer
    _watchdog: Watchdog = field(init=False, repr=False)
    _sightings: int = field(default=0, init=False, repr=False)

    def __post_init__(self) -> None:
        self._watchdog = Watchdog(self._timeout or math.inf)
        if self.concurrency > 1:
            prepare_for_concurrency()

    def __reduce__(self) -> tuple[Any, ...]:
        return TrialRunner, tuple(getattr(self, part.name) for part in fields(self) if part.init)

    def submit(self, case: int, index: int) -> concurrent.futures.Future[Trial]:
        """Start trial ``index`` of ``cases[case]`` on the agent's own loop. Call it from any thread."""
        return asyncio.run_coroutine_threadsafe(self._run(case, index), self.agent._home.claim())

    def lost(self, case: int, index: int, error: BaseException) -> Trial:
        """The trial to record when it could not be run to its end, as when it kills its process."""
        run = AgentRun(input=self.cases[case].input, error=RunError.from_exception(error, kind="agent"))
        return self._trial(self.cases[case].id, index, ("error", describe(error), run), NO_USAGE, ())

    def note(self, trial: Trial, message: str) -> None:
        """Add something that the executor knows of a trial to the notes of the results."""
        trial._notes += (message,)

    def leave_blocked_loop(self) -> list[Trial] | None:
        """Call this a few times a second while submitted trials run. ``None`` means that all is well.

        If an async agent has kept its loop for longer than the timeout, the agent moves to a new loop, and this gives
        the trials to blame, as timeouts. Cancel the futures of all trials in flight, and submit the others again.
        """
        watchdog, loop = self._watchdog, self.agent._home.loop
        # One sighting could be a machine waking from sleep.
        self._sightings = self._sightings + 1 if watchdog.stalled_for() > watchdog.timeout + GRACE_SECONDS else 0
        if self._sightings <= 5 or loop is None or not is_background(loop):
            return None
        abandon_background_loop()
        trials = self._blocking_trials(loop)
        self._watchdog, self._sightings = Watchdog(watchdog.timeout), 0
        return trials

    async def _run(self, position: int, index: int) -> Trial:
        case, watchdog = self.cases[position], self._watchdog
        spent, retries = NO_USAGE, 0
        while True:
            attempt = Attempt(self.agent, case, TrialContext(self._seed, case.id, index), watchdog.timeout)
            if self._seeds_globals:
                _seed_globals(attempt.trial.seed)
            watchdog.watch(attempt)
            try:
                outcome = await attempt.start()
            except asyncio.CancelledError:
                attempt.task.cancel()
                await asyncio.wait([attempt.task], timeout=GRACE_SECONDS)
                raise
            finally:
                del watchdog.watched[attempt]
            run = outcome[2]
            if run.events:
                spent = spent.plus(usage_of(run, self._pricer))
            if run.error is None or retries == self._retries or (wait := backoff(run.error, retries)) is None:
                break
            retries += 1
            await asyncio.sleep(wait)
        notes = attempt.notes
        if outcome[0] == "timeout" and max(watchdog.longest_stall, watchdog.stalled_for()) > max(
            watchdog.timeout / 2, 0.2
        ):
            notes += (_LOOP_BLOCKED,)
        trial = self._trial(case.id, index, outcome, spent, notes)
        trial.retries = retries
        return trial

    def _trial(self, case_id: str, index: int, outcome: Outcome, spent: Usage, notes: tuple[str, ...]) -> Trial:
        status, reason, run = outcome
        try:
            signature = sign(run, self._behavior)
        except Exception as error:
            signature = sign(run)._replace(custom=f"!{type(error).__name__}")
            if run.error is None:
                notes += (f"behavior= raised {type(error).__name__}; the trials where it did count as one behaviour.",)
        trial = Trial.__new__(Trial)._fill(case_id, index, status, reason, run, signature, spent)
        if notes or self.agent._notes:
            trial._notes = (*self.agent._notes, *notes)
        return trial

    def _blocking_trials(self, loop: asyncio.AbstractEventLoop) -> list[Trial]:
        """As timeouts, the trial that has blocked the loop, or if that cannot be told, all those in flight."""
        attempts = list(self._watchdog.watched)
        attempts = [attempt for attempt in attempts if attempt.task is asyncio.current_task(loop)] or attempts
        outcomes = [(attempt.trial, attempt.timed_out()) for attempt in attempts]
        return [self._trial(t.case_id, t.index, o, usage_of(o[2], self._pricer), (_LOOP_BLOCKED,)) for t, o in outcomes]


def _seed_globals(seed: int) -> None:
    import numpy as np

    random.seed(seed)
    np.random.seed([seed & 0xFFFFFFFF, seed >> 32, 1])  # the last word keeps it from repeating random's numbers


@contextmanager
def global_generators_restored() -> Iterator[None]:
    import numpy as np

    states = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
