"""The trials of one run, with what is known of it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from operator import attrgetter
from types import MappingProxyType
from typing import Self

from .about import CaseInfo, RunInfo
from .trial import Trial


class RunData:
    """What the core's ``Suite`` gives. ``entropy.Results`` adds the figures."""

    @classmethod
    def of(cls, trials: Iterable[Trial], cases: Iterable[CaseInfo], info: RunInfo) -> Self:
        """Put ``trials`` together with their ``cases`` and their run's ``info``. This is for EntroPy's own parts."""
        data = cls.__new__(cls)
        data._fill(trials, cases, info)
        return data

    def _fill(self, trials: Iterable[Trial], cases: Iterable[CaseInfo], info: RunInfo) -> None:
        self.run_info, self._cases = info, {case.id: case for case in cases}
        self._trials_by_case: dict[str, list[Trial]] = {case_id: [] for case_id in self._cases}
        for trial in sorted(trials, key=attrgetter("index")):
            self._trials_by_case[trial.case_id].append(trial)

    @cached_property
    def trials(self) -> tuple[Trial, ...]:
        """Every trial, in case and index order."""
        return tuple(trial for trials in self._trials_by_case.values() for trial in trials)

    @property
    def case_info(self) -> Mapping[str, CaseInfo]:
        """What each case asked, by id."""
        return MappingProxyType(self._cases)

    @property
    def seed(self) -> int | None:
        """The suite's seed, or the one drawn for the run if it had none."""
        return self.run_info.seed

    @property
    def notes(self) -> tuple[str, ...]:
        """Cautions about the run, such as state that could not be isolated."""
        return self.run_info.notes

    @cached_property
    def planned(self) -> int:
        """The number of trials asked for."""
        chosen, each = self.run_info.chosen, self.run_info.trials or 0
        return sum(max(len(trials), chosen.get(name, each)) for name, trials in self._trials_by_case.items())

    @property
    def complete(self) -> bool:
        """Whether every trial was run, or the gate needed no more."""
        return self.run_info.stopped_early or len(self.trials) == self.planned

    @property
    def stop_reason(self) -> str | None:
        """Why the results are not complete."""
        return None if self.complete else self.run_info.stop_reason or "the run did not finish"
