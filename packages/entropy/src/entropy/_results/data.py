"""The results of a run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import fsum
from operator import attrgetter
from types import MappingProxyType
from typing import Any, Self

from .._checks import require_whole
from .._dataset.case import Case
from .._dataset.choice import Choice
from .._dataset.dataset import Dataset, choose
from .._errors import UsageError
from .._stats import rates
from .about import CaseInfo, RunInfo
from .behavior import Behavior
from .failures import Failure, group_failures
from .figures import KEYS, CaseTally, Figures
from .scores import ScoreSummary, as_it_was_graded, summarize_scores
from .trial import Trial
from .verdict import Verdict

_KEYS = dict.fromkeys((*KEYS, "ungraded_cases", "complete"))
_MARKS = 20  # one would do, but a resume may run a trial again


class ResultsData(Mapping[str, Any]):
    """Trials and their figures. ``Results`` adds the doors to everything that is built on these."""

    @classmethod
    def _of(cls, trials: Iterable[Trial], cases: Iterable[CaseInfo], info: RunInfo) -> Self:
        results = cls.__new__(cls)
        results._fill(trials, cases, info)
        return results

    def _fill(self, trials: Iterable[Trial], cases: Iterable[CaseInfo], info: RunInfo) -> None:
        self._info = info
        self._cases = {case.id: case for case in cases}
        by_case: dict[str, list[Trial]] = {case_id: [] for case_id in self._cases}
        for trial in trials:
            by_case[trial.case_id].append(trial)
        self._cases = {name: as_it_was_graded(case, by_case[name]) for name, case in self._cases.items()}
        self._tallies = {
            name: CaseTally(sorted(found, key=attrgetter("index")), self._cases[name].graded, info.groups.get(name, {}))
            for name, found in by_case.items()
        }
        self._figures = Figures(self._tallies.values(), info)

    def __getitem__(self, key: str) -> Any:
        if key not in _KEYS:
            raise KeyError(key)
        if key == "ungraded_cases":
            return sum(not case.graded for case in self._cases.values())
        return self.complete if key == "complete" else self._figures.get(key)

    def __iter__(self) -> Iterator[str]:
        return iter(_KEYS)

    def __len__(self) -> int:
        return len(_KEYS)

    @property
    def trials(self) -> tuple[Trial, ...]:
        """Every trial, in case and index order."""
        return self._figures.trials

    @property
    def cases(self) -> Mapping[str, Self]:
        """The results of each case that has a trial, by id."""
        return MappingProxyType(self._by_case)

    @cached_property
    def _by_case(self) -> dict[str, Self]:
        return {name: self._part([name]) for name, tally in self._tallies.items() if tally.trials}

    def _part(self, names: Sequence[str], info: RunInfo | None = None) -> Self:
        trials = [trial for name in names for trial in self._tallies[name].trials]
        part = self._of(trials, [self._cases[name] for name in names], info or self._info_of_parts)
        part.verdict = None  # the gate judged the run, and not these cases
        return part

    @cached_property
    def _info_of_parts(self) -> RunInfo:
        """Whoever takes a part has chosen its cases, so a comparison misses no others."""
        return replace(self._info, notes=(), choices=(*self._info.choices, Choice(ids=())))

    def select(self, ids: str | Iterable[str] | None = None, tags: str | Iterable[str] | None = None) -> Self:
        """The results of some of the cases, as if ``Dataset.select`` had chosen them for the run.

        Args:
            ids: Keep only the cases with these ids.
            tags: Keep only the cases that have at least one of these tags.

        Raises:
            UsageError: If an id or a tag is that of no case, or no case is left.
        """
        choice = choose(self._cases.values(), ids, tags)
        names = [case.id for case in self._cases.values() if choice.keeps(case.id, case.tags)]
        return self._part(names, replace(self._info, choices=(*self._info.choices, choice)))

    def failed_cases(self, dataset: Iterable[Case]) -> Dataset:
        """The cases of a dataset that did not always pass here.

        These results are no baseline for a run of them, and ``compare`` refuses that: cases that were chosen for their
        bad luck look better the next time.

        Args:
            dataset: The cases to choose from. They are matched by id.
        """
        cases = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
        failed = {trial.case_id: trial for trial in self.trials if not trial.passed}
        chosen = [case for case in cases if case.id in failed]
        return cases._narrowed(chosen, Choice(by_trials=[failed[case.id]._mark for case in chosen[:_MARKS]]))

    def by_tag(self) -> dict[str, Self]:
        """Split the results by the tags of their cases.

        Returns:
            For each tag, in alphabetical order, the results of the cases that have it. A case counts under each of
            its tags. A tag with no trial yet is left out.

        Example:
            >>> {tag: part["success_rate"] for tag, part in results.by_tag().items()}
        """
        tagged: dict[str, list[str]] = {}
        for case in self._cases.values():
            for tag in set(case.tags):
                tagged.setdefault(tag, []).append(case.id)
        parts = {tag: self._part(tagged[tag]) for tag in sorted(tagged)}
        return {tag: part for tag, part in parts.items() if part.trials}

    @property
    def case_info(self) -> Mapping[str, CaseInfo]:
        """What each case asked, by id."""
        return MappingProxyType(self._cases)

    @property
    def agent_name(self) -> str:
        """The name of the agent. It is empty for imported trials."""
        return self._info.agent

    @property
    def label(self) -> str | None:
        """What the run was called with ``label=``, such as "prompt v7"."""
        return self._info.label

    @property
    def commit(self) -> str | None:
        """For a logged run, the git commit that was checked out in the current folder when it last started."""
        return self._info.commit

    @property
    def seed(self) -> int | None:
        """The suite's seed, or the one drawn for the run if it had none."""
        return self._info.seed

    @property
    def notes(self) -> tuple[str, ...]:
        """Cautions about the run, such as state that could not be isolated."""
        return self._info.notes

    @cached_property
    def planned(self) -> int:
        """The number of trials asked for."""
        chosen, each = self._info.chosen, self._info.trials or 0
        return sum(max(len(tally.trials), chosen.get(name, each)) for name, tally in self._tallies.items())

    @property
    def complete(self) -> bool:
        """Whether every trial was run, or the gate needed no more."""
        return self._info.stopped_early or len(self.trials) == self.planned

    @property
    def stop_reason(self) -> str | None:
        """Why the results are not complete."""
        return None if self.complete else self._info.stop_reason or "the run did not finish"

    @property
    def entropy_at_ceiling(self) -> bool:
        """Whether some case never repeated a behaviour, so that the entropy is only a lower bound."""
        return any(tally.at_ceiling for tally in self._tallies.values())

    @cached_property
    def verdict(self) -> Verdict | None:
        """The verdict of the gate given as ``until``."""
        try:
            return self._info.until.judge(self) if self._info.until else None
        except UsageError as error:  # a case turned out to be ungraded, and the trials are paid for
            return Verdict("inconclusive", str(error))

    @property
    def scores(self) -> Mapping[str, ScoreSummary]:
        """The mean, interval and count of each named check and score, by name."""
        return MappingProxyType(self._scores)

    @cached_property
    def _scores(self) -> dict[str, ScoreSummary]:
        return summarize_scores(tally.trials for tally in self._tallies.values())

    def failures(self, case_id: str) -> list[Failure]:
        """A case's trials that did not pass, grouped by the criterion that they failed, the commonest first.

        Args:
            case_id: The id of the case.

        Raises:
            UsageError: There is no such case.
        """
        return group_failures(self._tally(case_id).trials)

    def _tally(self, case_id: str) -> CaseTally:
        if case_id not in self._tallies:
            raise UsageError(f"There is no case {case_id!r} in these results. The ids are the keys of results.cases.")
        return self._tallies[case_id]

    def behaviors(self, case_id: str) -> list[Behavior]:
        """Group a case's trials by what they did.

        Args:
            case_id: The id of the case.

        Returns:
            Its distinct behaviours, the most frequent first. Provider outages are in none of them.

        Raises:
            UsageError: There is no such case.
        """
        tally = self._tally(case_id)
        groups: dict[Hashable, list[Trial]] = {}
        for key, trial in zip(tally.keys, tally.trials, strict=True):
            if key is not None:
                groups.setdefault(key, []).append(trial)
        return [Behavior(tuple(trials)) for trials in sorted(groups.values(), key=len, reverse=True)]

    def pass_hat_k(self, k: int) -> float:
        """The chance that k trials of a case all pass, C(passed, k) / C(total, k), averaged over cases.

        Args:
            k: The number of trials.

        Raises:
            UsageError: Some case has fewer than k trials.
        """
        return self._mean_chance(rates.pass_hat_k, k)

    def pass_hat_k_ci(self, k: int) -> tuple[float, float]:
        """The 95% interval for ``pass_hat_k(k)`` on these cases. It is wide unless they have several times k trials.

        Args:
            k: The number of trials.

        Raises:
            UsageError: A case has fewer than k trials.
        """
        return self._figures.pass_hat_k_ci(self._checked_tries(k))

    def pass_at_k(self, k: int) -> float:
        """The chance that at least one of k trials of a case passes, averaged over cases.

        Args:
            k: The number of trials.

        Raises:
            UsageError: Some case has fewer than k trials.
        """
        return self._mean_chance(rates.pass_at_k, k)

    def _mean_chance(self, chance: Callable[[int, int, int], float], k: int) -> float:
        counts, k = self._figures.counts, self._checked_tries(k)
        return fsum(chance(passed, total, k) for passed, total in counts) / len(counts)

    def _checked_tries(self, k: int) -> int:
        fewest = min((total for _, total in self._figures.counts), default=0)
        k = require_whole("k", k, 1)
        if k > fewest:
            raise UsageError(f"k={k} needs at least {k} trials of every case, and one has {fewest}. Run more trials.")
        return k
