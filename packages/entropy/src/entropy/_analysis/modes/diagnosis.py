"""Hold each failing trial against its reference, and keep the differences that decide."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from entropy_core.records.order import actions
from entropy_core.trials.about import CaseInfo
from entropy_core.trials.trial import Trial

from ..._results.outcomes import may_have_passed
from .criteria import as_reference, criteria_of, forbidden_calls, missed_calls, quoted_miss
from .differences import Call, Contrast, Difference, as_calls
from .evidence import Evidence

_MOST_PASSING = 200  # of a case in a run; more would teach little, and a logged trace is read from disk
_MOST_REFERENCES = 15
_GROUP = 5
_LEAST_SHARE = 0.2  # of a case's passing trials; a rarer way to pass may be the grader's slip


@dataclass(eq=False)
class Traced:
    """A trial and its calls. A failing one gains its ``differences``, each with the passing trial that shows it."""

    trial: Trial
    calls: list[Call]
    expected: Sequence[Call] = ()
    differences: list[tuple[Difference, Traced | None]] = field(default_factory=list)
    nearest: Traced | None = None
    known: dict[Traced, list[Difference]] = field(default_factory=dict)  # from the references that it has met

    def contrast(self, reference: Traced) -> Contrast:
        contrast = Contrast(self.calls, reference.calls, partial=False)
        self.known[reference] = contrast.differences
        return contrast

    def deciding(self, reference: Traced, evidence: Evidence) -> list[Difference]:
        found = self.known[reference] if reference in self.known else self.contrast(reference).differences
        return [each for each in found if evidence.decides(each.aspect)]


class _Case:
    """The failing and the passing trials of one case, in a run and in its baseline."""

    def __init__(self, info: CaseInfo, runs: Sequence[Sequence[Trial]]) -> None:
        self.info = info
        # An imported task's actions are one way to pass, while those of expected_tools are a criterion.
        self.imported = info.expected_tools is not None and info.criteria_fingerprint is None
        self.expected = as_reference(info.expected_tools or ())
        self.failing = [[self._failing(trial) for trial in run if not may_have_passed(trial)] for run in runs]
        passed = [[trial for trial in run if trial.passed and info.graded][:_MOST_PASSING] for run in runs]
        self.passing = [[Traced(trial, as_calls(trial.steps)) for trial in run] for run in passed]

    def _failing(self, trial: Trial) -> Traced:
        events = trial.run.events if trial.path else ()
        steps = actions(events)
        expected, forbidden = criteria_of(self.info, trial.reason)
        calls = as_calls(steps)
        if trial.criterion and not trial.criterion.startswith(("turn ", "expected ")):
            return Traced(trial, calls, as_reference(expected))  # a check runs only once the calls have passed
        missed = [] if self.imported else list(missed_calls(expected, events, steps, calls))
        missed = [*missed, *forbidden_calls(forbidden, steps, calls)] or list(quoted_miss(trial.reason, calls))
        return Traced(trial, calls, as_reference(expected), [(found, None) for found in missed])


def diagnose(cases: Sequence[tuple[CaseInfo, Sequence[Sequence[Trial]]]]) -> list[list[Traced]]:
    """The failing trials of a run, and those of its baseline. Each case comes with its trials in the two."""
    if all(may_have_passed(trial) for _, runs in cases for run in runs for trial in run):
        return [[], []]
    found = [_Case(info, runs) for info, runs in cases]
    used = {call.name for case in found for one in chain(*case.passing) for call in one.calls if not call.failed}
    by_task, by_passing = Evidence(used), Evidence(used)
    for case in found:
        _learn(case, by_task, by_passing)
    for case in found:
        for failing, passing in zip(case.failing, case.passing, strict=True):
            references = passing or list(chain(*case.passing))
            if failing and references:
                _hold_against_passing(failing, _ways_to_pass(references, by_passing), by_passing)
            if case.imported or (case.expected and not references):
                _hold_against_expected(failing, case, by_task if case.imported else by_passing)
    return [[one for case in found for one in case.failing[run]] for run in (0, 1)]


def _learn(case: _Case, by_task: Evidence, by_passing: Evidence) -> None:
    # With two runs, their trials take turns, so that what changed between them and did no harm shows as such.
    passing = [one for ones in zip_longest(*case.passing) for one in ones if one]
    failing = [one for one in chain(*case.failing) if one.trial.status == "failed"]
    if not passing:
        return  # a case that never passes may need tools of its own
    if case.imported:
        sides = ([Contrast(one.calls, case.expected, partial=True) for one in side] for side in (failing, passing))
        by_task.learn(*sides, reference_passed=False)
        return
    # Trials that share a reference can be tested against each other. Several references outvote an odd one.
    groups = [passing[start : start + _GROUP] for start in range(0, len(passing), _GROUP)]
    for number, (reference, *others) in enumerate(groups):
        sides = ([one.contrast(reference) for one in side] for side in (failing[number :: len(groups)], others))
        by_passing.learn(*sides, reference_passed=True)


def _ways_to_pass(passing: list[Traced], evidence: Evidence) -> list[Traced]:
    """One trial for each group that agrees on all that decides."""
    ways: dict[Traced, int] = {}
    for one in passing[:_MOST_REFERENCES]:
        alike = next((way for way in ways if not one.deciding(way, evidence)), one)
        ways[alike] = ways.get(alike, 0) + 1
    least = min(_LEAST_SHARE * sum(ways.values()), max(ways.values(), default=0))
    return [way for way, trials in ways.items() if trials >= least]


def _hold_against_passing(failing: list[Traced], references: list[Traced], evidence: Evidence) -> None:
    # An argument that decides elsewhere may be free in this case.
    free = {found.aspect for way in references[1:] for found in way.deciding(references[0], evidence) if found.argument}
    for one in failing:
        options = [(one.deciding(reference, evidence), reference) for reference in references]
        learnt, one.nearest = min(options, key=lambda option: len(option[0]))
        stated = {(found.kind, found.tool, found.argument) for found, _ in one.differences}
        for found in learnt:
            if found.aspect not in free and (found.kind, found.tool, found.argument) not in stated:
                one.differences.append((found, one.nearest))


def _hold_against_expected(failing: list[Traced], case: _Case, evidence: Evidence) -> None:
    for one in failing:
        for found in Contrast(one.calls, case.expected, partial=True).differences:
            if not case.imported:  # the criterion allows further calls, so it takes one that no passing trial makes
                holds = found.kind == "adds" and found.tool not in evidence.used and evidence.decides(found.aspect)
            elif found.kind in ("skips", "argument"):
                holds = evidence.allows(found.aspect)
            else:
                holds = evidence.decides(found.aspect)
            if holds:
                one.differences.append((found, None))
