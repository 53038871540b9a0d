"""Steps that go with failure in many cases at once. A trial is only ever compared with others of its own case."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from entropy_core.trials.trial import Trial

from .._results.data import ResultsData
from .._stats.exact import ALPHA, Family, Sample
from .._stats.strata import excess, least_pooled_p, pooled_p
from .divergence import Divergence, Kind
from .explain import Explainer, decided
from .splits import Places, Steps, shown_name, shown_value, use_words

_MOST_ORDERED = 30  # of a case's steps, the most used; the pairs grow with the square
_MOST_CANDIDATES = 5
_PLAINEST_FIRST: tuple[Kind, ...] = ("tool", "handoff", "tool_error", "argument", "order")


class _Feature(NamedTuple):
    """Something that a trial did or did not do, and that means the same in every case."""

    kind: Kind
    step: str
    other: str = ""  # an argument's name, or the step that comes later
    value: Hashable = None  # an argument's value, or None for any
    times: int = 1


class _Part(NamedTuple):
    """How a feature splits the trials of one case."""

    trials: Sequence[Trial]
    side: Places
    rest: Places


class _Test(NamedTuple):
    feature: _Feature
    parts: list[_Part]
    side_is_good: bool
    pairs: list[tuple[Sample, Sample]]  # the good side and the bad side of each case
    p: float


def explain_across(results: ResultsData) -> list[Divergence]:
    """The findings, the strongest first, and then a few candidates."""
    cases = [decided(tally) for tally in Explainer(results).flaky.values()]
    if len(cases) < 2:
        return []
    tests, least = [], []
    for feature, parts in _distinct_features(cases):
        pairs = [(_sample(part.trials, part.side), _sample(part.trials, part.rest)) for part in parts]
        swapped = [(rest, side) for side, rest in pairs]
        least += [least_pooled_p(pairs), least_pooled_p(swapped)]
        side_is_good = excess(pairs) > 0
        pairs = pairs if side_is_good else swapped
        if _worse_in(pairs) > 1:
            p = pooled_p(pairs)
            if side_is_good and feature.kind in ("tool", "handoff"):
                p = max(p, _p_without_broken_trials(parts))
            tests.append(_Test(feature, parts, side_is_good, pairs, p))
    family = Family(least)
    # One finding speaks for a tool's number of calls, and one for an argument's values.
    best: dict[tuple[Kind, str, str], _Test] = {}
    for test in sorted(tests, key=lambda test: float(f"{test.p:.9g}")):
        best.setdefault(test.feature[:3], test)
    confirmed = sum(family.correct(test.p) < ALPHA for test in best.values())
    return [_divergence(test, family.correct(test.p)) for test in list(best.values())[: confirmed + _MOST_CANDIDATES]]


def _distinct_features(cases: list[list[Trial]]) -> list[tuple[_Feature, list[_Part]]]:
    """The features that split two or more cases. Of several that split the trials alike, the plainest is kept."""
    found: dict[_Feature, list[tuple[list[Trial], Places, Places]]] = defaultdict(list)
    for trials in cases:
        passed = {number for number, trial in enumerate(trials) if trial.passed}
        failed = set(range(len(trials))) - passed
        # Each trial may have argument values of its own, so a feature must not cost a pass over all the trials here.
        for feature, among, side in _features(Steps(trials, {})):
            if 0 < len(side) < len(among) and not passed.isdisjoint(among) and not failed.isdisjoint(among):
                found[feature].append((trials, among, side))
    distinct: dict[Hashable, tuple[_Feature, list[_Part]]] = {}
    for feature in sorted(found, key=lambda feature: (_PLAINEST_FIRST.index(feature.kind), feature.times)):
        if len(found[feature]) > 1:
            parts = [
                _Part(trials, side, {number: place for number, place in among.items() if number not in side})
                for trials, among, side in found[feature]
            ]
            names = tuple(part.trials[0].case_id for part in parts)
            sides = tuple(frozenset(part.side) for part in parts)
            rests = tuple(frozenset(part.rest) for part in parts)
            distinct.setdefault((names, frozenset((sides, rests))), (feature, parts))
    return list(distinct.values())


def _features(steps: Steps) -> Iterator[tuple[_Feature, Places, Places]]:
    """Each feature of a case, with the trials that it can be asked of, and those that have it."""
    everyone = {number: len(trial.path) for number, trial in enumerate(steps.trials)}
    uses = steps.uses()
    for (name, times), side in uses.items():
        yield _Feature(steps.kind(name), name, times=times), everyone, side
    for name, side in steps.errors.items():
        yield _Feature("tool_error", name), steps.calls[name], side
    for (name, argument), values in steps.values.items():
        for value, side in values.items():
            yield _Feature("argument", name, argument, value), steps.calls[name], side
        given = {number: place for side in values.values() for number, place in side.items()}
        yield _Feature("argument", name, argument), steps.calls[name], given
    users = Counter({name: len(side) for (name, times), side in uses.items() if times == 1})
    for first, second in combinations(sorted(name for name, _ in users.most_common(_MOST_ORDERED)), 2):
        a, b = uses[first, 1], uses[second, 1]
        both = {number: max(a[number], b[number]) for number in a if number in b}
        yield _Feature("order", first, second), both, {n: place for n, place in both.items() if a[n] < b[n]}


def _sample(trials: Sequence[Trial], places: Places) -> Sample:
    return sum([trials[number].passed for number in places]), len(places)


def _gap(pair: tuple[Sample, Sample]) -> float:
    good, bad = pair
    return good[0] / good[1] - bad[0] / bad[1]


def _worse_in(pairs: list[tuple[Sample, Sample]]) -> int:
    return sum(_gap(pair) > 0 for pair in pairs)


def _p_without_broken_trials(parts: list[_Part]) -> float:
    """The p-value without the trials that ended in an error, which lack later steps only because they broke."""

    def finished(trials: Sequence[Trial], places: Places) -> Sample:
        return _sample(
            trials, {number: place for number, place in places.items() if not trials[number].facts.error_kind}
        )

    return pooled_p([(finished(trials, side), finished(trials, rest)) for trials, side, rest in parts])


def _words(feature: _Feature) -> tuple[str, str]:
    """The words for a trial that has a feature, and for one that does not."""
    step, other = shown_name(feature.step), shown_name(feature.other)
    if feature.kind == "tool_error":
        return f"{step} with an error", f"{step} with no error"
    if feature.kind == "order":
        return f"{step} before {other}", f"{other} before {step}"
    if feature.kind == "argument" and feature.value is None:
        return f"{step} with {other}", f"{step} without {other}"
    if feature.kind == "argument":
        return f"{step}({other}={shown_value(feature.value)})", f"{step} with any other {other}"
    having, lacking = use_words(feature.step, feature.times)
    return having, lacking if feature.times == 1 else f"{step} fewer times"


def _divergence(test: _Test, p_value: float) -> Divergence:
    clearest = sorted(zip(test.pairs, test.parts, strict=True), key=lambda case: -_gap(case[0]))
    trials, side, rest = clearest[0][1]
    good, bad = (side, rest) if test.side_is_good else (rest, side)
    good_one = min(number for number in good if trials[number].passed)
    bad_one = min(number for number in bad if not trials[number].passed)
    good_passed, good_total, bad_passed, bad_total = (
        sum(pair[side][part] for pair in test.pairs) for side in (0, 1) for part in (0, 1)
    )
    having, lacking = _words(test.feature)
    good_step, bad_step = (having, lacking) if test.side_is_good else (lacking, having)
    scores = f"{good_passed}/{good_total}", f"{bad_passed}/{bad_total}"
    with_it, without_it = scores if test.side_is_good else reversed(scores)
    sentence = (
        f"{having} passes {with_it} trials and {lacking} {without_it}, counting only the {len(test.pairs):,} cases "
        f"that show both; it does {'better' if test.side_is_good else 'worse'} in {_worse_in(test.pairs):,} of them"
    )
    return Divergence(
        trials[0].case_id,
        (),
        good_step,
        bad_step,
        p_value,
        confirmed=p_value < ALPHA,
        kind=test.feature.kind,
        sentence=sentence,
        good_passed=good_passed,
        good_total=good_total,
        bad_passed=bad_passed,
        bad_total=bad_total,
        good_example=trials[good_one],
        bad_example=trials[bad_one],
        good_path=trials[good_one].path[: good[good_one]],
        bad_path=trials[bad_one].path[: bad[bad_one]],
        cases=tuple(part.trials[0].case_id for _, part in clearest),
    )
