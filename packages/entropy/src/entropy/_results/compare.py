"""Did the change help?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from statistics import fmean, median

from .._errors import UsageError
from .._stats.difference import change_interval, mean_change, new_cases_change_interval
from .._stats.exact import ALPHA, Pairs, Sample, corrected_fisher
from .._stats.rates import mean_rate
from .._stats.shift import find_shift
from .about import CaseInfo
from .behavior import canonical_answer
from .comparison import Change, Comparison, Paths
from .results import Results
from .trial import Trial
from .wording import count, listing

_Trials = Mapping[str, Sequence[Trial]]
_Key = Callable[[Trial], Hashable]
_NO_ANSWER = canonical_answer(None)[0]


def compare(baseline: Results, candidate: Results) -> Comparison:
    """Whether the candidate is better or worse than the baseline on the cases that they share, and what changed."""
    for name, given in (("baseline", baseline), ("candidate", candidate)):
        if not isinstance(given, Results):
            raise UsageError(
                f"compare takes two Results, and the {name} is a {type(given).__name__}. "
                "Read a log with Results.load(path)."
            )
    old, new = ({name: t.trials for name, t in run._tallies.items() if t.trials} for run in (baseline, candidate))
    changed = [name for name in old if name in new and _differ(baseline.case_info[name], candidate.case_info[name])]
    left_out = set(changed)
    names = [name for name in old if name in new and name not in left_out]
    if not names:
        raise UsageError(_nothing_shared(list(old), list(new), changed))

    def pairs(undecided_before: bool, undecided_after: bool) -> Pairs:
        return [(_sample(old[name], undecided_before), _sample(new[name], undecided_after)) for name in names]

    seen, least, most = pairs(False, False), pairs(True, False), pairs(False, True)
    low, high = change_interval(least, most)
    new_low, new_high = new_cases_change_interval(least, most)
    before, after = ({name: [t for t in run[name] if not t.undecided] for name in names} for run in (old, new))
    key, key_notes = _shared_key(baseline, candidate, before, after)
    shifted, moved = find_shift([_table(before[name], after[name], key) for name in names])
    return Comparison(
        status="better" if low > 0 else "worse" if high < 0 else "inconclusive",
        difference=mean_change(seen),
        ci=(low, high),
        ci_new_cases=(min(low, new_low), max(high, new_high)),
        success_rate=Change(*(mean_rate([pair[side] for pair in seen]) for side in (0, 1))),
        cases=dict(zip(names, seen, strict=True)),
        regressed_cases=_fell(names, most),
        improved_cases=_fell(names, [(b, a) for a, b in least]),
        behavior_changed=shifted,
        behavior_changed_cases=[names[position] for position in moved],
        appeared_paths=_paths_only_in(after, before),
        vanished_paths=_paths_only_in(before, after),
        input_tokens=_change(before, after, lambda run: _spent(run, "input_tokens")),
        output_tokens=_change(before, after, lambda run: _spent(run, "output_tokens")),
        cost=_change(before, after, lambda run: _spent(run, "cost")),
        latency_ms=_change(before, after, _latency),
        baseline_only=[name for name in old if name not in new],
        candidate_only=[name for name in new if name not in old],
        changed_cases=changed,
        notes=(*_cautions(baseline, candidate, names), *key_notes),
    )


def _differ(old: CaseInfo, new: CaseInfo) -> bool:
    """Imported cases have no fingerprints, and are taken at their ids."""
    prints = ((old.input_fingerprint, new.input_fingerprint), (old.criteria_fingerprint, new.criteria_fingerprint))
    return old.graded != new.graded or any(a != b for a, b in prints if a is not None and b is not None)


def _nothing_shared(old: list[str], new: list[str], changed: list[str]) -> str:
    if changed:
        return (
            f"The runs have no case in common: the input or criteria of {listing(changed)} changed. "
            "If only the criteria did, use baseline.rescore(dataset); otherwise run the baseline again."
        )
    return (
        f"The runs have no case in common (baseline: {listing(old) or 'no trials'}; candidate: "
        f"{listing(new) or 'no trials'}). Run both on the same cases, with the same ids."
    )


def _sample(trials: Sequence[Trial], undecided_pass: bool) -> Sample:
    return sum([trial.passed or (undecided_pass and trial.undecided) for trial in trials]), len(trials)


def _fell(names: list[str], pairs: Pairs) -> list[str]:
    """The cases whose rate fell from the first sample to the second, the largest fall first."""
    found = zip(names, pairs, corrected_fisher(pairs), strict=True)
    falls = {name: a[0] / a[1] - b[0] / b[1] for name, (a, b), p in found if p < ALPHA / 2}
    return sorted(falls, key=lambda name: -falls[name])


def _shared_key(baseline: Results, candidate: Results, before: _Trials, after: _Trials) -> tuple[_Key, list[str]]:
    """A behaviour key that means the same in both runs, and notes on what it has to ignore."""
    runs = [[trial for trials in run.values() for trial in trials] for run in (before, after)]
    custom = [any(trial._signature.custom is not None for trial in run) for run in runs]
    if all(custom) and baseline._info.behavior == candidate._info.behavior:
        return lambda trial: trial._signature.custom, []
    notes = ["The runs differ in behavior=, so behaviour is compared by its usual definition."] * any(custom)
    paths = answers = True
    if baseline._info.groups or candidate._info.groups:
        answers = False
        notes.append("equivalent= groups each run's answers apart, so here they count only by whether they passed.")
    for results, run in zip((baseline, candidate), runs, strict=True):
        if all(case.input_fingerprint is None for case in results.case_info.values()):
            # Records that were imported without tools or outputs do not show that there were none.
            paths &= any(trial.path for trial in run)
            answers &= any(trial._signature.answer != _NO_ANSWER for trial in run)
    if not paths and any(trial.path for run in runs for trial in run):
        notes.append("One run's records name no tools, so paths do not count as behaviour.")
    cases = baseline.case_info

    def key(trial: Trial) -> Hashable:
        path, _, answer, prose, _ = trial._signature
        by_status = trial._error_kind is None and (not answers or (prose and cases[trial.case_id].graded))
        return path if paths else (), trial.status if by_status else answer

    return key, notes


def _table(before: Sequence[Trial], after: Sequence[Trial], key: _Key) -> list[tuple[int, int]]:
    old, new = Counter(map(key, before)), Counter(map(key, after))
    return [(old[kind], new[kind]) for kind in old | new]


def _paths_only_in(run: _Trials, other: _Trials) -> Paths:
    found = {}
    for name, trials in run.items():
        known = {trial.path for trial in other[name]}
        if known and (paths := Counter([trial.path for trial in trials if trial.path not in known])):
            found[name] = dict(paths.most_common())
    return found


def _change(before: _Trials, after: _Trials, figure: Callable[[list[Sequence[Trial]]], float | None]) -> Change:
    """A figure of the cases that have a decided trial in both runs, so that an outage does not look like a saving."""
    names = [name for name in before if before[name] and after[name]]
    return Change(*(figure([run[name] for name in names]) for run in (before, after)))


def _spent(cases: list[Sequence[Trial]], part: str) -> float | None:
    amounts = [[getattr(trial._usage, part) for trial in trials] for trials in cases]
    if any(None in case for case in amounts) or not any(trial._usage.calls for trials in cases for trial in trials):
        return None
    return fmean(map(fmean, amounts))


def _latency(cases: list[Sequence[Trial]]) -> float | None:
    known = [[trial.latency_ms for trial in trials if trial.latency_ms is not None] for trials in cases]
    return fmean(map(median, known)) if known and all(known) else None


def _cautions(baseline: Results, candidate: Results, names: list[str]) -> Iterator[str]:
    for label, run in (("baseline", baseline), ("candidate", candidate)):
        if undecided := sum(trial.undecided for name in names for trial in run._tallies[name].trials):
            yield (
                f"The {label} has {count(undecided, 'provider or check error')}. The difference counts them as "
                "failures; the verdict, the intervals and the cases named hold however they are counted."
            )
        if run._info.stopped_early or run._info.topped_up:
            how = "stopped early at a gate" if run._info.stopped_early else "was topped up"
            yield (
                f"The {label} {how}. If its results decided its length, its rate may be biased and a false alarm is "
                "likelier than 5%. To be sure, compare runs of a fixed length."
            )
        if not run.complete:
            yield f"The {label} is incomplete: {run.stop_reason}."
    if ungraded := sum(not baseline.case_info[name].graded for name in names):
        yield f"With no criterion in {count(ungraded, 'case')}, success there only means that the agent did not fail."
    if len({run.case_info[names[0]].input_fingerprint is None for run in (baseline, candidate)}) > 1:
        yield "One run was imported, so cases are matched by id alone: a changed input or criterion would go unseen."
