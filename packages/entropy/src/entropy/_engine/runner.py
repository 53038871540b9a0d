"""Run one trial to its end, wherever that is."""

from __future__ import annotations

import asyncio
import concurrent.futures
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, fields
from functools import partial
from time import localtime
from typing import Any

from .._adapters.base import BaseAdapter
from .._adapters.intercepting import intercepted
from .._adapters.tracing import marked_tools
from .._calls import strays
from .._calls.interceptors import Interceptor
from .._calls.limiter import Endpoints
from .._calls.prices import Pricer
from .._calls.retrying import Restarts, may_start_again
from .._calls.taps.switch import keep_tapped_while, shared_endpoints, tapped
from .._calls.trial_calls import TrialCalls
from .._dataset.case import Case
from .._records.error import RunError, describe
from .._records.run import AgentRun
from .._results.sight import UNSEEN, without_its_trace
from .._results.signature import sign
from .._results.trial import NO_USAGE, Clock, Retried, Trial, Usage, usage_of
from .._runtime.loops import abandon, is_background
from .._runtime.reentry import running_context
from .._runtime.scope import TrialContext, active_trial, seed_globals
from .._runtime.threads import threads_working_for
from .attempt import Attempt, Outcome
from .warmup import prepare_for_concurrency
from .watchdog import GRACE_SECONDS, Watchdog
from .watching import forbids, needs_its_trace, spending, tools_seen
from .wire_notes import STRAYS, fallback_notes, usage_notes

_ANSWER_RACE = (
    "The agent's answer is that of whichever parallel branch ends first or last, so it can vary with timing alone. "
    "Add a step after the branches that joins their answers."
)
_QUEUE_POLL_SECONDS = 0.02
_LOOP_BLOCKED = (
    "Blocking code in an async agent held up the event loop, so other trials waited too, and may have timed out "
    "through no fault of their own. Such timeouts are undecided. Make the agent a plain def, or await its slow calls."
)


@dataclass
class TrialRunner:
    """Everything needed to run any trial of a run. An executor pickles it and calls it in its workers.

    The suite makes it, and hands it to ``Executor.start``.

    Attributes:
        agent: The bound agent.
        cases: The cases, in order.
        concurrency: How many trials may run at once.
    """

    agent: BaseAdapter
    cases: Sequence[Case]
    concurrency: int
    _seed: int
    _seeds_globals: bool
    _timeout: float | None
    _retries: int
    _behavior: Callable[[AgentRun], Any] | None
    _pricer: Pricer
    _wire: bool = True
    _menders: Mapping[tuple[str, int], Callable[[TrialContext], Interceptor]] = field(default_factory=dict)
    _marked_tools: frozenset[str] = field(default_factory=marked_tools)
    _endpoints: Endpoints = field(default_factory=Endpoints, init=False, repr=False)
    _queues_trials: bool = field(default=False, init=False, repr=False)
    _watchdog: Watchdog[Attempt] = field(init=False, repr=False)
    _notes: dict[str, None] = field(default_factory=dict, init=False, repr=False)
    _sightings: int = field(default=0, init=False, repr=False)

    def __post_init__(self) -> None:
        self._watchdog = Watchdog(self._timeout or math.inf)
        if self.concurrency > 1:
            prepare_for_concurrency()

    def __reduce__(self) -> tuple[Any, ...]:
        return TrialRunner, tuple(getattr(self, part.name) for part in fields(self) if part.init)

    def submit(self, case: int, index: int) -> concurrent.futures.Future[Trial]:
        """Start trial ``index`` of ``cases[case]`` on the agent's own loop. Call it from any thread.

        Args:
            case: The case's position in ``cases``.
            index: The trial's number, from 0.

        Returns:
            A future for the graded trial.
        """
        return asyncio.run_coroutine_threadsafe(self._run_tapped(case, index), self.agent._home.choose_loop())

    def lost(self, case: int, index: int, error: BaseException) -> Trial:
        """The trial to record when it could not be run to its end, as when it kills its process.

        Args:
            case: The case's position in ``cases``.
            index: The trial's number, from 0.
            error: What ended it. It counts as the agent's error.
        """
        run = AgentRun(input=self.cases[case].input, error=RunError.from_exception(error, kind="agent"))
        return self._trial(self.cases[case].id, index, ("error", describe(error), run), NO_USAGE, ())

    def redrawn(self, trial: Trial) -> Trial:
        """The trial to record for one that had to start again when it may have had replies, as on a lost worker.

        Args:
            trial: The trial as it ended the second time.
        """
        return trial._with(redrawn=True, retries=trial.retries + 1)

    def note(self, trial: Trial, message: str) -> None:
        """Add something that the executor knows of a trial to the notes of the results.

        Args:
            trial: The trial that it concerns.
            message: The note. One that is given twice appears once.
        """
        self._notes[message] = None

    def leave_blocked_loop(self) -> list[Trial] | None:
        """Call this a few times a second while submitted trials run. ``None`` means that all is well.

        If an async agent has kept its loop for longer than the timeout, the agent moves to a new loop, and this gives
        the trials to blame, as timeouts. Cancel the futures of all trials in flight, and submit the others again.
        """
        watchdog, loop = self._watchdog, self._watchdog.loop
        # One sighting could be a machine waking from sleep.
        self._sightings = self._sightings + 1 if watchdog.stalled_for() > watchdog.timeout + GRACE_SECONDS else 0
        if self._sightings <= 5 or loop is None or not is_background(loop):
            return None
        abandon(loop)
        trials = self._blocking_trials(loop)
        strays.in_flight.difference_update(attempt.calls for attempt in list(watchdog.watched))
        self._watchdog, self._sightings = Watchdog(watchdog.timeout), 0
        return trials

    @contextmanager
    def _running_here(self) -> Iterator[None]:
        """Keep the taps in for a whole run in this process."""
        with tapped() if self._wire else nullcontext(), shared_endpoints() as self._endpoints:
            yield

    async def _run_tapped(self, position: int, index: int) -> Trial:
        with tapped() if self._wire else nullcontext():
            return await self._run(position, index)

    async def _run(self, position: int, index: int) -> Trial:
        case, replayed = self.cases[position], False
        restarts, spent, others_spent = Restarts(self._retries), NO_USAGE, NO_USAGE
        resent: dict[tuple[str, int | None], int] = {}
        while True:
            while self._queues_trials and len(self._watchdog.watched) >= self._endpoints.room:
                await asyncio.sleep(_QUEUE_POLL_SECONDS)
            attempt = self._new_attempt(case, index)
            outcome, calls = await self._outcome(attempt), attempt.calls
            if calls.seen or calls.interceptors or calls.abandoned:
                outcome = await attempt.concluded(outcome)
                calls.close()
                if not replayed and (replayed := any(one._wants_another_attempt for one in calls.interceptors)):
                    continue
                if calls.resent:
                    resent = Counter(resent) + Counter(calls.resent)
            run = outcome[2]
            if run.events or calls.seen or calls.extra or calls.lacks_models:
                own, others = spending(run, calls, self._pricer)
                spent, others_spent = spent.plus(own), others_spent.plus(others)
            if run.error is None:
                break
            # An agent with a deadline of its own cannot have its calls queued, so from now on its trials are.
            self._queues_trials |= calls.held_up()
            fresh = outcome[0] == "error" and may_start_again(run, calls.exchanges())
            if not fresh or (wait := restarts.wait(run.error, calls)) is None:
                break
            await asyncio.sleep(wait)

        notes = attempt.notes
        if calls.lacks_models or calls.lacks_tools:
            notes += tuple(UNSEEN + reason for reason in dict.fromkeys(calls.unseen)) or (STRAYS,)
        if calls.seen:
            if any(call.fault for call in calls.seen):
                notes += tuple(set(fallback_notes(calls)))
            if None in spent:
                notes += tuple(set(usage_notes(run, self._pricer)))
        trial = self._trial(case.id, index, outcome, spent, notes)
        trial.criterion, trial.scores, trial.seed = attempt.grade.criterion, attempt.grade.scores, attempt.seed
        trial.seeded_globals = self._seeds_globals
        trial.retries, trial._exchanges = restarts.count, calls.exchanges()
        if resent:
            trial._retried = tuple(Retried(*key, times) for key, times in resent.items())
            trial.retries += sum(resent.values())
        if exchanges := trial._exchanges:
            trial._on_the_wire = any(one.caller == "agent" for one in exchanges)
            trial._lost_a_call = any(one.lost for one in exchanges)
            trial._clock = Clock(calls.began, localtime(calls.began).tm_gmtoff)
        if others_spent.calls:
            trial._budgeted = spent.plus(others_spent)
        return self._as_seen(trial, run, case, attempt)

    def _as_seen(self, trial: Trial, run: AgentRun, case: Case, attempt: Attempt) -> Trial:
        """The trial with what it shows of its calls, and undecided if something hides how it would have ended."""
        calls = attempt.calls
        if (case.forbidden_tools or case.turns) and (names := case._forbidden_names):
            trial._forbids = forbids(names, calls, attempt.answering, self._marked_tools)
        trial._tools_seen, trial._lacks_calls = tools_seen(run, calls, attempt.answering), calls.lacks_models
        unseen = (calls.lacks_tools or (calls.lacks_models and not run.llm_calls)) and run.error is None
        if unseen and needs_its_trace(case):
            return without_its_trace(trial)
        return _on_a_blocked_loop(trial, undecided=self._watchdog.shared) if attempt.loop_was_blocked else trial

    def _new_attempt(self, case: Case, index: int) -> Attempt:
        trial = TrialContext(self._seed, case.id, index)
        trial.case, trial.retries = case, self._retries
        if self._seeds_globals:
            trial._seeds_globals = True
            seed_globals(trial.seed)
        calls = TrialCalls(self._wire, self._endpoints, self._retries, (case.id, index))
        mender = self._menders.get((case.id, index))
        agent = self.agent if mender is None else intercepted(self.agent, mender)
        return Attempt(agent, case, trial, calls, self._watchdog.timeout)

    async def _outcome(self, attempt: Attempt) -> Outcome:
        watchdog = self._watchdog
        watchdog.watch(attempt)
        strays.in_flight.add(attempt.calls)
        try:
            outcome = await attempt.start()
            attempt.loop_was_blocked = outcome[0] == "timeout" and watchdog.held_up(attempt)
            return outcome
        except asyncio.CancelledError:
            attempt.calls.abandoned = True
            attempt.task.cancel()
            await asyncio.wait([attempt.task], timeout=GRACE_SECONDS)
            raise
        finally:
            del watchdog.watched[attempt]
            strays.in_flight.discard(attempt.calls)
            attempt.calls.closed = True
            if not attempt.calls.abandoned:
                attempt.calls.task = None  # its context holds the calls, and a cycle costs the collector time
            elif self._wire and threads_working_for(attempt.trial):
                keep_tapped_while(partial(threads_working_for, attempt.trial))

    def _trial(self, case_id: str, index: int, outcome: Outcome, spent: Usage, notes: tuple[str, ...]) -> Trial:
        status, reason, run = outcome
        try:
            signature = sign(run, self._behavior)
        except Exception as error:
            signature = sign(run)._replace(custom=f"!{type(error).__name__}")
            if run.error is None:
                notes += (f"behavior= raised {type(error).__name__}; the trials where it did count as one behaviour.",)
        trial = Trial.__new__(Trial)._fill(case_id, index, status, reason, run, signature, spent)
        if run.metadata and run.metadata.get("answer_race"):
            notes += (_ANSWER_RACE,)
        if notes or self.agent._notes:
            trial._notes = (*self.agent._notes, *notes)
        return trial

    def _blocking_trials(self, loop: asyncio.AbstractEventLoop) -> list[Trial]:
        """As timeouts, the trial that has blocked the loop, or if that cannot be told, all those in flight.

        If the trial to blame is of another run, this gives none.
        """
        culprit = running_context(loop).get(active_trial)
        trials = []
        for attempt in list(self._watchdog.watched):
            if culprit is None or attempt.trial is culprit:
                outcome = attempt.timed_out()
                spent = usage_of(outcome[2].llm_calls, self._pricer)
                trial = self._trial(attempt.trial.case_id, attempt.trial.index, outcome, spent, ())
                trials.append(_on_a_blocked_loop(trial, undecided=culprit is None))
        return trials


def _on_a_blocked_loop(trial: Trial, undecided: bool) -> Trial:
    """A timeout with the note of its cause. It is ``undecided`` if it may be the fault of other trials."""
    return (trial._doubted() if undecided else trial)._with(_notes=(*trial._notes, _LOOP_BLOCKED))


@contextmanager
def global_generators_restored() -> Iterator[None]:
    import numpy as np

    states = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
