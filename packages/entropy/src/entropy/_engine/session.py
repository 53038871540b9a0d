"""One run of a suite, from opening its log to its results."""

from __future__ import annotations

import asyncio
import os
import random
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from .._adapters.base import BaseAdapter
from .._dataset.dataset import Dataset
from .._errors import LogError, UsageError
from .._plugins.fresh import FactoryAdapter, can_converse
from .._records.fingerprint import fingerprint
from .._records.values import brief, printable
from .._results.about import RunInfo, case_infos
from .._results.gate import Gate
from .._results.log.lines import Line
from .._results.log.writer import LogWriter
from .._results.results import Results
from .._results.trial import Trial
from .attempt import Interrupted
from .collector import Collector
from .cost import Budget
from .grouping import group_answers
from .progress import someone_is_watching, watch
from .resuming import carry_on, make_header
from .runner import TrialRunner, global_generators_restored
from .scheduler import Scheduler

if TYPE_CHECKING:
    from .suite import Suite

_ISOLATED_CONCURRENCY = 16


@dataclass(frozen=True)
class RunOptions:
    trials: int
    log: str | os.PathLike[str] | None
    resume: bool
    allow_changed: bool
    until: Gate | None
    budget: Budget | None
    progress: bool | None


class LoopBlocked(Exception):
    """An agent has kept the event loop to itself for longer than the timeout."""


class Session:
    results: Results

    def __init__(self, suite: Suite, agent: BaseAdapter, cases: Dataset, options: RunOptions) -> None:
        self._suite, self.agent, self._cases, self._options = suite, agent, cases, options
        self._infos = case_infos(cases)
        if options.until is not None:
            options.until._require_graded(self._infos)
        self._collector = Collector([info.id for info in self._infos], agent.name, options.budget)
        self._concurrency = suite.concurrency or (_ISOLATED_CONCURRENCY if agent.isolated else 1)
        self._seeds_globals = suite.seed is not None and self._concurrency == 1
        seed = random.SystemRandom().getrandbits(32) if suite.seed is None else suite.seed
        behavior = None if suite.behavior is None else fingerprint(suite.behavior)
        self._info = RunInfo(agent.name, seed, options.trials, options.until, behavior)
        self._parts: Mapping[str, Any] = {}
        self._equivalent = None if suite.equivalent is None else fingerprint(suite.equivalent)
        self._groups: dict[str, dict[str, str]] = {}
        self._runner: TrialRunner | None = None
        self._scheduler: Scheduler | None = None

    async def inspect_agent(self) -> None:
        """Refuse conversations that the agent cannot hold, and take its fingerprint, before any trial runs."""
        talking = next((case for case in self._cases if case.turns), None)
        agent, fresh = self.agent, isinstance(self.agent, FactoryAdapter)
        if self._options.log is not None:
            self._parts = agent.fingerprint()
        if isinstance(agent, FactoryAdapter) and (talking or self._options.log is not None):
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

    @contextmanager
    def running(self) -> Iterator[None]:
        """However the run ends, close its log and leave its results in ``results`` and on the suite."""
        collector = self._collector
        with ExitStack() as stack:
            if self._options.log is not None:
                collector.log = LogWriter(self._options.log, self._options.resume)
                stack.callback(collector.log.close)
                self._begin_log(collector.log)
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
                if interrupted:
                    print(f"\n{self.results}\n\n{self._how_to_resume()}", file=sys.stderr)
                if raised is error:
                    raise
                raise raised from None
            self._finish(collector.stop_reason)

    async def execute(self) -> None:
        suite, options = self._suite, self._options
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
        )
        self._scheduler = scheduler = Scheduler(self._collector, options.trials, options.until, suite.trials_per_minute)
        async with suite._executor.start(self._runner) as workers:
            await scheduler.run(workers)
        if suite.equivalent is not None and not scheduler.retired:
            await self._group(suite.equivalent)

    def watch_loop(self) -> None:
        """Called from outside the loop. The trial that blocked it is a timeout; the others will be started again."""
        if self._runner and self._scheduler and (blamed := self._runner.leave_blocked_loop()) is not None:
            self._scheduler.retired = True
            for trial in blamed:
                self._collector.add(trial)
            raise LoopBlocked

    def _begin_log(self, log: LogWriter) -> None:
        suite, options, earlier = self._suite, self._options, log.earlier
        settings: Line = {
            "seed": suite.seed,
            "run_seed": self._info.seed,
            "trials": options.trials,
            "concurrency": self._concurrency,
            "timeout": suite.timeout,
            "retries": suite.retries,
            "trials_per_minute": suite.trials_per_minute,
            "behavior": self._info.behavior,
            "equivalent": self._equivalent,
            "until": options.until and asdict(options.until),
            "budget": options.budget and asdict(options.budget),
            "executor": suite._executor.name,
        }
        header = make_header(self.agent.name, self._parts, self._infos, settings)
        if earlier.header:
            carry_on(earlier, header, options.allow_changed)
            self._info = replace(self._info, seed=header["settings"]["run_seed"], topped_up=header["topped_up"])
            self._collector.notes.update(dict.fromkeys(header["notes"]))
            self._collector.restore(earlier.trials.values())
            if earlier.groups.get("equivalent", False) == self._equivalent:
                self._groups = earlier.groups["groups"]
        log.begin(header)

    @contextmanager
    def _progress(self) -> Iterator[None]:
        collector, options = self._collector, self._options
        planned = options.trials * len(self._cases)
        done = sum(trial.index < options.trials and not trial.provider_error for trial in collector.trials())
        shown = someone_is_watching() if options.progress is None else options.progress
        unasked_serial = self._suite.concurrency is None and self._concurrency == 1
        with watch(done, planned, shown, self.agent.name if unasked_serial else None) as collector.on_trial:
            yield

    async def _group(self, equivalent: Any) -> None:
        collector = self._collector
        pending: Iterable[tuple[Any, dict[int, Trial]]] = iter(zip(self._infos, collector.by_case, strict=True))

        async def work() -> None:
            for info, trials in pending:
                known = self._groups.get(info.id, {})
                self._groups[info.id] = await group_answers(
                    trials.values(), known, equivalent, self._suite.timeout, collector.notes
                )

        await asyncio.gather(*(work() for _ in range(min(self._concurrency, len(self._infos)))))

    def _finish(self, stop_reason: str | None) -> None:
        collector = self._collector
        collector.close()
        trials = list(collector.trials())
        notes = [*collector.notes, *self.agent._notes, *sorted({note for trial in trials for note in trial._notes})]
        if self._options.budget and not collector.spent.calls and any(trial._error_kind is None for trial in trials):
            notes.append("The budget had no effect, since the agent recorded no model calls. Use record(LLMCall(...)).")
        if self._equivalent and stop_reason not in (None, collector.stop_reason):
            notes.append("The run ended before its answers were grouped by equivalent=.")
        info = replace(
            self._info,
            stopped_early=collector.stopped_early,
            stop_reason=stop_reason,
            notes=tuple(dict.fromkeys(notes)),
            groups=dict(self._groups),
        )
        self.results = self._suite.results = Results._of(trials, self._infos, info)
        if collector.log is not None:
            if self._groups:
                collector.log.write({"type": "groups", "equivalent": self._equivalent, "groups": info.groups})
            end = {
                "stopped_early": info.stopped_early,
                "stop_reason": self.results.stop_reason,
                "notes": list(info.notes),
            }
            collector.log.write({"type": "end", **end})

    def _how_to_resume(self) -> str:
        if self._options.log is None:
            return "These results are in suite.results. Pass log= (--log) to make a run resumable."
        return (
            f"To go on, run the same again with resume=True (--resume). The log is {printable(str(self._options.log))}."
        )
