"""Take in finished trials, and say when to stop starting new ones."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

from .._calls.retrying import may_start_again
from .._log.writer import LogWriter
from .._plugins.manager import manager
from .._records.error import describe
from .._replaying.mending import mendable
from .._replaying.player import DRIFTED
from .._results.sight import Sight
from .._results.trial import NO_USAGE, Trial, Usage
from .._runtime.loops import running_loop
from .cost import Budget

# How many trials in a row must be lost before we stop. A refusal or a dead connection seldom mends itself; a
# provider that answers 429 or 5xx often does.
_HARD_FAULTS = 5
_SOFT_FAULTS = 30
_QUIET_TRIALS = 10  # with no model call in these, nor in a trial of each case, a budget has nothing to count


class Collector:
    def __init__(self, case_ids: Sequence[str], agent_name: str, budget: Budget | None) -> None:
        self.by_case: list[dict[int, Trial]] = [{} for _ in case_ids]
        self.notes: dict[str, None] = {}
        self.log: LogWriter | None = None
        self.on_trial: Callable[[Trial], None] | None = None
        self.spent = NO_USAGE
        self.sight = Sight()
        self.rounds_logged = 0
        self.holding = False  # start nothing until the trials in flight are in
        self.stopped_early = False
        self.stop_reason: str | None = None
        self._by_id = dict(zip(case_ids, self.by_case, strict=True))
        self._agent_name, self._budget = agent_name, budget
        self.observers = manager().implementations("entropy_trial_finished")
        self._lost_earlier: dict[tuple[str, int], Trial] = {}
        self.mending: dict[tuple[str, int], Trial] = {}  # those of them that go on from their record
        self._hard = self._soft = self._answered = 0
        self._last_fault = ""
        self._lock = threading.Lock()  # Ctrl-C closes us from another thread
        self._closed = False
        self._unlogged: list[Trial] = []
        self._log_failure: Exception | None = None

    def restore(self, trials: Iterable[Trial]) -> None:
        """Start from the trials of a log. Those that an outage lost stand until they have been run again."""
        for trial in trials:
            if trial.case_id in self._by_id:
                self._by_id[trial.case_id][trial.index] = trial
                self._count(trial)
                self.rounds_logged = max(self.rounds_logged, trial.index + 1)
                if trial.status == "error" and trial.provider_error and may_start_again(trial.run, trial.exchanges):
                    self._lost_earlier[trial.case_id, trial.index] = trial
        self.mending = {key: trial for key, trial in mendable(self.trials()).items() if key not in self._lost_earlier}
        self._lost_earlier |= self.mending

    def trials(self) -> Iterator[Trial]:
        return (trial for case in self.by_case for trial in case.values())

    def done(self, rounds: int) -> int:
        """How many trials of the first so many rounds need not be run."""
        return sum(t.index < rounds and (t.case_id, t.index) not in self._lost_earlier for t in self.trials())

    def wants(self, case: int, index: int) -> bool:
        found = self.by_case[case].get(index)
        return found is None or (found.case_id, index) in self._lost_earlier

    def add(self, trial: Trial) -> None:
        if self.mending and (trial.case_id, trial.index) in self.mending and trial.reason.startswith(DRIFTED):
            self.notes[f"A trial that an outage had lost stays undecided, since a replay of it {trial.reason}."] = None
            del self._lost_earlier[trial.case_id, trial.index]
            return
        if self.observers:
            self._observe(trial)
        with self._lock:
            if self._closed:
                return
            self._count(trial)
            if self._lost_earlier and (lost := self._lost_earlier.pop((trial.case_id, trial.index), None)):
                trial = self._in_place_of(lost, trial)
            if self._budget is not None:
                self.holding |= self._over_budget() is not None
            if trial._error_kind or self._soft:
                self._count_fault(trial)
            self._by_id[trial.case_id][trial.index] = trial
            if self.log is not None:
                self._unlogged.append(trial)
        if self._unlogged:
            self._log_soon()
        if self.on_trial is not None:
            self.on_trial(trial)

    def _in_place_of(self, lost: Trial, trial: Trial) -> Trial:
        """A resumed run's second go at a trial, with what the first one cost."""
        usage, counted, earlier = trial._usage, trial._budgeted or trial._usage, lost._budgeted or lost._usage
        if (lost.case_id, lost.index) in self.mending:  # it has counted the replies that it was served
            self.spent = self.spent.plus(Usage._make(part and -part for part in earlier))
        else:
            usage, counted = lost._usage.plus(usage), earlier.plus(counted)
        return trial._with(
            _usage=usage,
            _budgeted=None if counted == usage else counted,
            retries=trial.retries + lost.retries + 1,
            redrawn=trial.redrawn or lost.redrawn,
        )

    def _log_soon(self) -> None:
        """Trials that end in one turn of the loop share a write, which comes before their slots' next trials start.

        Each write lets go of the GIL, and with sync agents, winning it back costs more than the trial did.
        """
        if self._log_failure or (loop := running_loop()) is None:
            self.flush()
        elif len(self._unlogged) == 1:
            loop.call_soon(self._write)

    def _write(self) -> None:
        with self._lock:
            trials, self._unlogged = self._unlogged, []
            if trials and self.log is not None and self._log_failure is None:
                try:
                    for logged in self.log.write_trials(trials):
                        self._by_id[logged.case_id][logged.index] = logged
                except Exception as error:
                    self._log_failure, self.holding = error, True

    def flush(self) -> None:
        """Log what is waiting, and raise if anything could not be logged."""
        self._write()
        if self._log_failure is not None:
            raise self._log_failure

    def may_go_on(self) -> bool:
        """Ask with no trial in flight: a slow success may still be on its way behind quick failures."""
        if self._dead():
            self.stop_reason = (
                f"the provider failed {self._soft} trials in a row ({self._last_fault}). "
                "Check the API key, the model's name and the endpoint"
            )
        else:
            self.stop_reason = self._over_budget()
        self.holding = self.stop_reason is not None
        return not self.holding

    def close(self) -> None:
        with self._lock:
            self._closed = self.holding = True
        self._write()

    @property
    def enough_trials(self) -> bool:
        return self._answered >= max(_QUIET_TRIALS, len(self.by_case))

    def judged(self, case: int, indexes: Iterable[int]) -> list[Trial]:
        """Some trials of a case, as they count by all that the run has shown so far."""
        return [self.sight.judged(self.by_case[case][index]) for index in indexes]

    def _count(self, trial: Trial) -> None:
        if (usage := trial._budgeted or trial._usage).calls:
            self.spent = self.spent.plus(usage)
        self._answered += trial._error_kind is None
        self.sight.learn(trial)

    def _over_budget(self) -> str | None:
        return None if self._budget is None else self._budget._reason_to_stop(self.spent, self.enough_trials)

    def _count_fault(self, trial: Trial) -> None:
        run = trial.run
        silent = not any(call.error is None or call.output_text for call in run.llm_calls)
        if run.error is None or not trial.provider_error or (trial.status == "failed" and not silent):
            self._hard = self._soft = 0
            return
        hard = run.error.kind == "access" or (silent and run.error.status_code is None)
        self._soft, self._hard = self._soft + 1, self._hard + 1 if hard else 0
        self._last_fault = str(run.error)[:300]
        self.holding |= self._dead()

    def _dead(self) -> bool:
        return self._hard >= _HARD_FAULTS or self._soft >= _SOFT_FAULTS

    def _observe(self, trial: Trial) -> None:
        for plugin, observe in self.observers:
            try:
                observe(trial=trial, agent_name=self._agent_name)
            except (Exception, SystemExit) as error:
                said = f"The observer {plugin.label} raised "
                if not any(note.startswith(said) for note in self.notes):
                    self.notes[f"{said}{describe(error)}. The run is not affected."] = None
