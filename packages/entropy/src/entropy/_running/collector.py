"""Take in the trials of a run that may have resumed a log."""

from collections.abc import Collection, Iterable, Sequence

from entropy_core.engine.collector import Collector
from entropy_core.tracing.retrying import may_start_again
from entropy_core.trials.about import CaseInfo, RunInfo
from entropy_core.trials.trial import Trial, Usage
from entropy_wire.calls.blame import reply_began
from entropy_wire.replaying.mending import mendable
from entropy_wire.replaying.player import DRIFTED


class ResumingCollector(Collector):
    def __init__(self, cases: Sequence[CaseInfo], info: RunInfo, only: Collection[tuple[str, int]] | None) -> None:
        super().__init__(cases, info, only)
        self._lost: dict[tuple[str, int], Trial] = {}  # logged trials that an outage lost, and that are to run again
        self.mending: dict[tuple[str, int], Trial] = {}  # those of them that go on from their record

    def restore(self, trials: Iterable[Trial]) -> None:
        """Start from the trials of a log. Those that an outage lost stand until they have been run again."""
        for trial in trials:
            if trial.case_id in self._by_id:
                self._keep(trial)
                self.rounds_logged = max(self.rounds_logged, trial.index + 1)
                if trial.status == "error" and trial.provider_error and _drew_nothing(trial):
                    self._lost[trial.case_id, trial.index] = trial
        self.mending = {key: trial for key, trial in mendable(self.trials()).items() if key not in self._lost}
        self._lost |= self.mending

    def done(self, rounds: int) -> int:
        """How many trials of the first so many rounds need not be run."""
        return sum(t.index < rounds and (t.case_id, t.index) not in self._lost for t in self.trials())

    def wants(self, case: int, index: int) -> bool:
        return super().wants(case, index) or (self.cases[case].id, index) in self._lost

    def add(self, trial: Trial) -> None:
        if not (self._lost and (lost := self._lost.pop((trial.case_id, trial.index), None))):
            super().add(trial)
        elif (lost.case_id, lost.index) in self.mending and trial.reason.startswith(DRIFTED):
            self.notes[f"A trial that an outage had lost stays undecided, since a replay of it {trial.reason}."] = None
        else:
            super().add(self._in_place_of(lost, trial))

    def _in_place_of(self, lost: Trial, trial: Trial) -> Trial:
        """A trial that was run again after an outage, with the cost of the lost one added."""
        usage, counted = trial.facts.usage, trial.facts.budgeted or trial.facts.usage
        earlier = lost.facts.budgeted or lost.facts.usage
        if (lost.case_id, lost.index) not in self.mending:  # or else it has counted the replies that it was served
            usage, counted = lost.facts.usage.plus(usage), earlier.plus(counted)
        self.spent = self.spent.plus(Usage._make(part and -part for part in earlier))
        return trial.replace(
            usage=usage,
            budgeted=None if counted == usage else counted,
            retries=trial.retries + lost.retries + 1,
            redrawn=trial.redrawn or lost.redrawn,
        )


def _drew_nothing(trial: Trial) -> bool:
    run = trial.run
    return may_start_again(run, reply_began(run.error, trial.exchanges or ()))
