"""The results of a run."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from math import fsum
from operator import attrgetter
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from .._checks import require_whole
from .._errors import UsageError
from .._stats import rates
from .about import CaseInfo, RunInfo
from .behavior import Behavior
from .figures import KEYS, CaseTally, Figures
from .trial import Trial

if TYPE_CHECKING:
    from .._dataset.case import Case
    from .divergence import Divergence
    from .gate import Gate, Verdict

_KEYS = dict.fromkeys((*KEYS, "ungraded_cases", "complete"))


class Results(Mapping[str, Any]):
    """A read-only mapping of JSON-ready figures, with the trials behind them. Print it for a summary.

    ``Results(trials)`` makes one from trials that were run and graded elsewhere. If a gate decided when to stop,
    give it as ``until``: the intervals then allow for that.
    """

    def __init__(self, trials: Iterable[Trial], *, until: Gate | None = None) -> None:
        given = list(trials)
        if len({(trial.case_id, trial.index) for trial in given}) < len(given):
            raise UsageError("Two trials have the same case id and index. Number each case's trials from 0.")
        self._fill(given, {trial.case_id: CaseInfo(trial.case_id) for trial in given}.values(), RunInfo(until=until))

    @classmethod
    def _of(cls, trials: Iterable[Trial], cases: Iterable[CaseInfo], info: RunInfo) -> Results:
        results = cls.__new__(cls)
        results._fill(trials, cases, info)
        return results

    def _fill(self, trials: Iterable[Trial], cases: Iterable[CaseInfo], info: RunInfo) -> None:
        self._info = info
        self._cases = {case.id: case for case in cases}
        by_case: dict[str, list[Trial]] = {case_id: [] for case_id in self._cases}
        for trial in trials:
            by_case[trial.case_id].append(trial)
        self._tallies = {
            name: CaseTally(sorted(found, key=attrgetter("index")), self._cases[name].graded, info.groups.get(name, {}))
            for name, found in by_case.items()
        }
        self._figures = Figures(self._tallies.values(), sequential=info.until is not None)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Results:
        """Read a run log. Traces stay in the file until they are asked for."""
        from .log.reader import read_log

        return read_log(path).results()

    @classmethod
    def from_records(cls, records: Iterable[Mapping[str, Any]]) -> Results:
        """Import trials that were run elsewhere. Each record needs ``case_id`` and ``passed``."""
        from .importing import import_records

        return cls._of(*import_records(records), RunInfo())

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
    def cases(self) -> Mapping[str, Results]:
        """The results of each case that has a trial, by id."""
        return MappingProxyType(self._by_case)

    @cached_property
    def _by_case(self) -> dict[str, Results]:
        info = replace(self._info, notes=())
        found = {
            name: Results._of(t.trials, [self._cases[name]], info) for name, t in self._tallies.items() if t.trials
        }
        for case in found.values():
            case.verdict = None  # the gate judged the run, and not this case
        return found

    @property
    def case_info(self) -> Mapping[str, CaseInfo]:
        """What each case asked, by id."""
        return MappingProxyType(self._cases)

    @property
    def agent_name(self) -> str:
        return self._info.agent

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
        return sum(max(len(tally.trials), self._info.trials or 0) for tally in self._tallies.values())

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
        return self._info.until.judge(self) if self._info.until else None

    def behaviors(self, case_id: str) -> list[Behavior]:
        """A case's distinct behaviours, the most frequent first. Provider outages are in none of them."""
        if case_id not in self._tallies:
            raise UsageError(f"There is no case {case_id!r} in these results. The ids are the keys of results.cases.")
        tally = self._tallies[case_id]
        groups: dict[Hashable, list[Trial]] = {}
        for key, trial in zip(tally.keys, tally.trials, strict=True):
            if key is not None:
                groups.setdefault(key, []).append(trial)
        return [Behavior(tuple(trials)) for trials in sorted(groups.values(), key=len, reverse=True)]

    def explain(self, *, unconfirmed: bool = False) -> list[Divergence]:
        """For each flaky case, the step at which failing trials leave passing ones, the strongest finding first.

        Only findings that survive a correction for every split tried are given. With ``unconfirmed``, the best
        candidate of each other flaky case follows them.
        """
        from .explain import explain

        return [found for found in explain(self) if found.confirmed or unconfirmed]

    def pass_hat_k(self, k: int) -> float:
        """The chance that k trials of a case all pass, averaged over cases."""
        return self._mean_chance(rates.pass_hat_k, k)

    def pass_at_k(self, k: int) -> float:
        """The chance that at least one of k trials of a case passes, averaged over cases."""
        return self._mean_chance(rates.pass_at_k, k)

    def _mean_chance(self, chance: Callable[[int, int, int], float], k: int) -> float:
        counts = self._figures.counts
        fewest = min((total for _, total in counts), default=0)
        k = require_whole("k", k, 1)
        if k > fewest:
            raise UsageError(f"k={k} needs at least {k} trials of every case, and one has {fewest}. Run more trials.")
        return fsum(chance(passed, total, k) for passed, total in counts) / len(counts)

    def rescore(self, dataset: Iterable[Case]) -> Results:
        """The same trials graded by new criteria, with no call to the agent."""
        from .rescoring import rescore

        return rescore(self, dataset)

    def assert_passes(
        self,
        success_rate: float,
        confidence: float = 0.95,
        *,
        case_floor: float | None = None,
        allow_ungraded: bool = False,
    ) -> None:
        """Raise ``AssertionError``, naming the worst cases, unless a ``Gate`` with these settings says pass."""
        from .gate import Gate
        from .summary import failure_message

        __tracebackhide__ = True
        verdict = Gate(success_rate, confidence, case_floor=case_floor, allow_ungraded=allow_ungraded).judge(self)
        if not verdict:
            raise AssertionError(failure_message(self, verdict))

    def summary(self) -> str:
        """The headline figures and the worst cases, in a screenful of plain text."""
        from .summary import summarize

        return summarize(self)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Results: {self['passed']:,}/{self['total']:,} passed{'' if self.complete else ', incomplete'}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.summary())

    def _repr_html_(self) -> str | None:
        from .._plugins.manager import manager

        pages = (render(results=self) for _, render in manager().implementations("entropy_results_html"))
        return next(filter(None, pages), None)
