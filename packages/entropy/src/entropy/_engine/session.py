"""One run of a suite, from opening its log to its results."""

from __future__ import annotations

import asyncio
import math
import random
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, nullcontext, suppress
from copy import copy
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from .._adapters.base import BaseAdapter
from .._adapters.generic import GenericAdapter
from .._adapters.intercepting import intercepted
from .._advice import setting
from .._analysis.quarantine import judged_positions
from .._calls import strays
from .._calls.chat import is_chat
from .._dataset.dataset import Dataset
from .._doors import Results
from .._errors import LogError, UsageError
from .._identity.fingerprint import fingerprint
from .._identity.secrets import current_redactor
from .._identity.values import brief, printable
from .._log import schema
from .._log.writer import LogWriter
from .._plugins.fresh import FactoryAdapter, can_converse
from .._replaying.mending import menders
from .._replaying.proving import prover
from .._replaying.tokens import Evidence
from .._results.about import RunInfo, case_infos
from .._results.trial import Trial
from .._runtime.loops import Heartbeat, abandon, block_on, is_abandoned, is_background
from .._runtime.reentry import running_context
from .._runtime.scope import TrialContext, active_trial
from .._runtime.transports import guard_transports
from .attempt import Interrupted
from .collector import Collector
from .executor import Workers
from .grouping import group_answers
from .progress import someone_is_watching, watch
from .resuming import Resume, git_commit
from .runner import TrialRunner, global_generators_restored
from .scheduler import Dispatcher, Scheduler, Stopping
from .settings import RunOptions, SuiteSettings
from .wire_notes import with_blindness

_ISOLATED_CONCURRENCY = 16
_PATIENCE_SECONDS = 1.0  # with a loop that another run has blocked, after the reason to wait for it is gone


class LoopBlocked(Exception):
    """An agent has kept the event loop to itself for longer than the timeout."""


def default_concurrency(agent: BaseAdapter) -> int:
    return _ISOLATED_CONCURRENCY if agent.isolated else 1


class Session:
    results: Results

    def __init__(self, suite: SuiteSettings, agent: BaseAdapter, cases: Dataset, options: RunOptions) -> None:
        self._suite, self.agent, self._cases, self._options = suite, agent, cases, options
        self._infos = case_infos(cases)
        if options.until is not None:
            options.until._judged_cases(self._infos)
        variant = options.variant  # its experiment keeps the budget for all
        self.collector = Collector([info.id for info in self._infos], agent.name, None if variant else options.budget)
        self._concurrency = variant.concurrency if variant else suite.concurrency or default_concurrency(agent)
        self._seeds_globals = suite.seed is not None and self._concurrency == 1
        seed = random.SystemRandom().getrandbits(32) if suite.seed is None else suite.seed
        behavior = None if suite.behavior is None else fingerprint(suite.behavior)
        label = options.label and current_redactor()(options.label)
        self._info = RunInfo(
            agent.name, seed, options.trials, options.until, behavior, label=label, choices=cases._choices
        )
        if options.only is not None:
            self._info = replace(self._info, trials=None, chosen=Counter(case_id for case_id, _ in options.only))
        if variant:
            self._info = replace(
                self._info,
                seed=variant.seed,
                variant=variant.name,
                variants=variant.names,
                margin=variant.margin,
                quarantine=variant.quarantine,
            )
        rule = variant or options.until
        self.judged = judged_positions(self._infos, tuple(rule.quarantine) if rule else ())
        self._parts: Mapping[str, Any] = {}
        self._equivalent = None if suite.equivalent is None else fingerprint(suite.equivalent)
        self._groups: dict[str, dict[str, str]] = {}
        self._runner: TrialRunner | None = None
        self._scheduler: Dispatcher | None = None
        self._header: schema.Line = {}
        self._cut_short: set[tuple[str, int]] = set()  # the trials that were in flight on a loop that we had to leave

    async def inspect_agent(self) -> None:
        """Refuse conversations that the agent cannot hold, and take its fingerprint, before any trial runs."""
        talking = next((case for case in self._cases if case.turns or case.user), None)
        chats = [(case, turn.input) for case in self._cases for turn in case.turns or (case,) if is_chat(turn.input)]
        agent, fresh = self.agent, isinstance(self.agent, FactoryAdapter)
        if self._options.log is not None:
            self._parts = agent.fingerprint()
        if isinstance(agent, FactoryAdapter) and (talking or chats or self._options.log is not None):
            try:
                async with asyncio.timeout(self._suite.timeout):
                    agent = await agent.build()
            except Exception:  # it may need a trial's state; if it is broken, each trial will say so
                return
            self._parts = {**self._parts, **agent.fingerprint()}
        if talking and not can_converse(agent, fresh):
            raise UsageError(
                f"Case {brief(talking.id)} is a conversation, and {agent.name} cannot hold one: its turns would not "
                "see each other. A plain function needs a `history` parameter; see docs/cases.md for other agents."
            )
        for case, messages in chats:
            try:
                if (checking := agent.check_input(messages)) is not None:
                    await checking
            except UsageError as error:
                raise UsageError(f"Case {brief(case.id)} cannot be given to {agent.name}. {error}") from None

    def open_logs(self, stack: ExitStack) -> Iterator[Session]:
        """Take the log until ``stack`` closes, or refuse to resume it. Nothing is written yet.

        It gives the replays that a resume rests on. Execute each before asking for the next.
        """
        if self._options.log is None:
            return
        self.collector.log = log = LogWriter(self._options.log, self._options.resume)
        stack.callback(log.close)
        info = replace(self._info, commit=git_commit())
        resume = Resume(log.earlier, info, self._infos, self._settings(), self._parts, self._options.allow_changed)
        if resume.proof.trials:
            print(resume.announcement(), file=sys.stderr)
        while trials := resume.proof.wanted():
            yield (replay := self._replay(trials, log.earlier.trials.values()))
            resume.proof.take(replay.collector.trials())
        self._header, self._info = resume.header()
        self.collector.notes.update(dict.fromkeys(self._info.notes))
        self.collector.restore(log.earlier.trials.values())
        self._groups = schema.groups_from(log.earlier.groups, self._equivalent)

    def _replay(self, trials: Sequence[Trial], logged: Iterable[Trial]) -> Session:
        """A run of some logged trials on their recorded replies, of which nobody is told."""
        recorded = {(trial.case_id, trial.index): trial for trial in trials}
        suite = copy(self._suite)
        suite.seed = self._info.seed if any(trial.seeded_globals for trial in trials) else None
        suite.concurrency, suite.wire = 1, True
        suite.equivalent = suite.trials_per_minute = None
        agent = intercepted(self.agent, partial(prover, recorded, self._evidence(trials, logged)))
        cases = self._cases.select(ids=[trial.case_id for trial in trials])
        replay = Session(suite, agent, cases, RunOptions(1, None, False, False, None, None, False, only=recorded))
        replay.collector.observers = []
        return replay

    def _evidence(self, replayed: Iterable[Trial], logged: Iterable[Trial]) -> Evidence:
        """Of the replayed cases alone, since an executor sends it to each worker."""
        cases = {trial.case_id for trial in replayed}
        return Evidence((trial for trial in logged if trial.case_id in cases), self._suite.varies)

    @contextmanager
    def proving(self) -> Iterator[None]:
        """In place of ``running``, for a replay that has no log and no results."""
        try:
            with global_generators_restored() if self._seeds_globals else nullcontext():
                yield
        except Interrupted:
            raise KeyboardInterrupt from None

    @contextmanager
    def running(self) -> Iterator[None]:
        """However the run ends, end its log and leave its results in ``results`` and on the suite."""
        collector = self.collector
        with ExitStack() as stack:
            if collector.log is not None:
                collector.log.begin(self._header)
            if self._seeds_globals:
                stack.enter_context(global_generators_restored())
            try:
                with self._progress():
                    yield
            except BaseException as error:
                interrupted = isinstance(error, KeyboardInterrupt | Interrupted | asyncio.CancelledError)
                with suppress(LogError):
                    self._finish("interrupted" if interrupted else str(error))
                raised = KeyboardInterrupt() if isinstance(error, Interrupted) else error
                raised.results = self.results  # type: ignore[attr-defined]
                if interrupted and not self._options.variant:
                    print(f"\n{self.results}\n\n{self._how_to_resume()}", file=sys.stderr)
                if raised is error:
                    raise
                raise raised from None
            self._finish(collector.stop_reason)

    async def execute(self) -> None:
        options = self._options
        gate, judged = options.until, [self._infos[position].id for position in self.judged]
        until = Stopping(gate._rounds(judged, self._info), self.judged, gate.min_trials) if gate else None
        scheduler = Scheduler(self.collector, options.trials, until, self._suite.trials_per_minute)
        async with self.start_workers(scheduler) as workers:
            if options.only is None:
                await scheduler.run(workers)
            else:
                positions = {info.id: position for position, info in enumerate(self._infos)}
                chosen = ((positions[case_id], index) for case_id, index in options.only)
                await scheduler.run_these(chosen, len(options.only), workers)
        if not scheduler.retired:
            await self.group_answers()

    @asynccontextmanager
    async def start_workers(self, scheduler: Dispatcher) -> AsyncIterator[Workers]:
        suite, self._scheduler = self._suite, scheduler
        plain_function = isinstance(self.agent, GenericAdapter) and self.agent._blocking
        if not (plain_function or is_background(asyncio.get_running_loop())):
            guard_transports()  # on the caller's loop, we cannot see when a connection is made
        self._runner = TrialRunner(
            self.agent,
            tuple(self._cases),
            self._concurrency,
            self._info.seed or 0,
            self._seeds_globals,
            suite.timeout,
            suite.retries,
            suite.behavior,
            suite._pricer,
            suite.wire,
            menders(self.collector.mending, self._evidence(self.collector.mending.values(), self.collector.trials())),
        )
        self._runner._notes = self.collector.notes
        async with suite._executor.start(self._runner) as workers:
            yield self._marking_redrawn(workers) if self._cut_short else workers

    def block_on(self, step: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Take a step of the run from sync code. If an agent blocks the loop, take it again on a new one."""
        while True:
            loop = self.agent._home.choose_loop()
            with suppress(LoopBlocked):
                return block_on(loop, step(), partial(self.watch_loop, Heartbeat(loop)))

    def watch_loop(self, heartbeat: Heartbeat) -> None:
        """Called from outside the loop. The trial that blocked it is a timeout; the others will be started again."""
        runner = self._runner
        attempts = list(runner._watchdog.watched) if runner else []
        in_flight = [attempt.trial for attempt in attempts]
        blamed = runner.leave_blocked_loop() if runner else None
        if blamed is None and not self._blocked_by_another_run(heartbeat, in_flight):
            return
        abandon(heartbeat.loop)
        strays.in_flight.difference_update(attempt.calls for attempt in attempts)
        if self._scheduler:
            self._scheduler.retired = True
        self._runner = self._scheduler = None
        self._cut_short |= {(trial.case_id, trial.index) for trial in in_flight}
        for trial in blamed or ():
            self.collector.add(trial)
        raise LoopBlocked

    def _blocked_by_another_run(self, heartbeat: Heartbeat, own: list[TrialContext]) -> bool:
        """Suites in threads share a loop. Wait for another's trial until its run, or our timeout, gives up on it."""
        loop = heartbeat.loop
        limit = 0 if is_abandoned(loop) else self._suite.timeout or math.inf
        if heartbeat.silent_for() <= limit + _PATIENCE_SECONDS or not is_background(loop):
            return False
        culprit = running_context(loop).get(active_trial)
        return culprit is not None and culprit not in own

    def _marking_redrawn(self, workers: Workers) -> Workers:
        async def run(case: int, index: int) -> Trial:
            trial = await workers.run(case, index)
            return trial._with(redrawn=True) if (trial.case_id, index) in self._cut_short else trial

        return replace(workers, run=run)

    def _settings(self) -> schema.Line:
        suite, options = self._suite, self._options
        return {
            "seed": suite.seed,
            "concurrency": self._concurrency,
            "timeout": suite.timeout,
            "retries": suite.retries,
            "wire": suite.wire,
            "trials_per_minute": suite.trials_per_minute,
            "equivalent": self._equivalent,
            "budget": options.budget and asdict(options.budget),
            "executor": suite._executor.name,
        }

    @contextmanager
    def _progress(self) -> Iterator[None]:
        collector, options = self.collector, self._options
        if options.variant:  # its experiment shows one bar for all
            yield
            return
        planned = options.trials * len(self._cases) if options.only is None else len(options.only)
        done = collector.done(options.trials)
        shown = someone_is_watching() if options.progress is None else options.progress
        unasked_serial = self._suite.concurrency is None and self._concurrency == 1
        with watch(done, planned, shown, self.agent.name if unasked_serial else None) as collector.on_trial:
            yield

    async def group_answers(self) -> None:
        collector, equivalent = self.collector, self._suite.equivalent
        if equivalent is None:
            return
        pending: Iterable[tuple[Any, dict[int, Trial]]] = iter(zip(self._infos, collector.by_case, strict=True))

        async def work() -> None:
            for info, trials in pending:
                known = self._groups.get(info.id, {})
                self._groups[info.id] = await group_answers(
                    trials.values(), known, equivalent, self._suite.timeout, collector.notes
                )

        await asyncio.gather(*(work() for _ in range(min(self._concurrency, len(self._infos)))))

    def _finish(self, stop_reason: str | None) -> None:
        collector = self.collector
        collector.close()
        trials = list(map(collector.sight.judged, collector.trials()))
        notes = [*collector.notes, *self.agent._notes, *sorted({note for trial in trials for note in trial._notes})]
        notes += [note for review in self.agent._reviews for note in review(trials)]
        notes = with_blindness(notes, self._cases, trials)
        if self._equivalent and stop_reason not in (None, collector.stop_reason):
            notes.append("The run ended before its answers were grouped by equivalent=.")
        info = replace(
            self._info,
            stopped_early=collector.stopped_early,
            stop_reason=stop_reason,
            notes=tuple(dict.fromkeys(notes)),
            groups=dict(self._groups),
        )
        self.results = Results._of(trials, self._infos, info)
        if not self._options.variant:
            self._suite.results = self.results
        if collector.log is not None:
            if self._groups:
                collector.log.write(schema.groups_line(info, self._equivalent))
            collector.log.write(schema.end_line(info, self.results.stop_reason))

    def warnings(self) -> list[str]:
        """What to warn of at the end. The adapter has warned of its own notes already."""
        results = self.results
        messages = [note for note in results.notes if note not in self.agent._notes]
        if not results.complete:
            messages.append(
                f"The run stopped after {results['total']} of {results.planned} trials: {results.stop_reason}."
            )
        return messages

    def _how_to_resume(self) -> str:
        if self._options.only is not None:
            return "These are the trials that had ended."
        if self._options.log is None:
            log = setting("log", python="log=. These results are in suite.results")
            return "To make a run resumable, pass " + log + "."
        path = printable(str(self._options.log))
        return f"To go on, run the same again with {setting('resume', True)}. The log is {path}."
