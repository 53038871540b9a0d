"""The gate's errors, its power, and what it says when it cannot decide."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from entropy import Gate
from entropy._stats.rates import clopper_pearson
from entropy._stats.sequential import anytime_interval

from .agents import Tables, results

AT_THRESHOLD = {
    "1 case at 80%": (Gate(0.8), [0.8], 0.0),
    "10 cases at 80%": (Gate(0.8), [0.8] * 10, 0.0),
    "10 cases from 60 to 100%": (Gate(0.8), [0.6, 0.7, 0.8, 0.9, 1.0] * 2, 0.0),
    "7 cases always pass, 1 never, 2 at 50%": (Gate(0.8), [1] * 7 + [0, 0.5, 0.5], 0.0),
    "10 cases at 80%, 10% outages": (Gate(0.8), [0.8] * 10, 0.1),
    "10 cases at 97%": (Gate(0.97), [0.97] * 10, 0.0),
}
AT_FLOOR = (Gate(0.5, case_floor=0.7), [0.7, 1, 1, 1, 1]), (Gate(0.7, case_floor=0.7), [0.7] * 10)


class Stops(NamedTuple):
    """For each simulated run, its verdict and its counts when it stopped."""

    passes: Any
    fails: Any
    trials: Any
    passed: Any


def stops(gate: Gate, rates: Sequence[float], ceiling: int, runs: int, outages: float = 0.0) -> Stops:
    """Runs that are judged after every round, as with ``until=``."""
    rng = np.random.default_rng(1)
    passed, failed = np.zeros((2, runs, len(rates)))
    rounds: Any = np.zeros(runs, int)
    going = np.arange(runs)
    for count in range(1, ceiling + 1):
        shape = len(going), len(rates)
        passing, seen = rng.random(shape) < np.asarray(rates), rng.random(shape) >= outages
        passed[going] += passing & seen
        failed[going] += ~passing & seen
        rounds[going] = count
        going = going[~gate._decides(passed[going], failed[going], count)]
        if not len(going):
            break
    passes = gate._test(passed, failed, rounds)[0]
    fails = gate._decides(passed, failed, rounds) & ~passes
    return Stops(passes, fails, rounds * len(rates), passed.sum(-1))


def coverage_after_stop(rate: float, runs: int) -> tuple[float, float]:
    """The coverage of the reported interval, and of the fixed-length one, under a gate of 80% on 10 cases."""
    ended = stops(Gate(0.8), [rate] * 10, 100, runs)
    seen = list(zip((ended.passed / ended.trials).tolist(), ended.trials.tolist(), strict=True))
    anytime, usual = (
        float(np.mean([low <= rate <= high for low, high in (interval(*counts) for counts in seen)]))
        for interval in (cache(anytime_interval), cache(clopper_pearson))
    )
    return anytime, usual


def settled(gate: Gate, rates: Sequence[float], trials: int, runs: int) -> float:
    """Of inconclusive runs, the share that ``trials_needed`` more trials decide, judged once at their end."""
    rng = np.random.default_rng(1)
    decided: list[bool] = []
    while len(decided) < runs:
        first = results(rng, rates, trials)
        if needed := gate.judge(first).trials_needed:
            more = needed // len(rates)
            passed = np.array([case["passed"] for case in first.cases.values()]) + rng.binomial(more, rates)
            decided.append(gate._decides(passed, trials + more - passed, trials + more))
    return float(np.mean(decided))


def _power(threshold: float, rate: float) -> str:
    if rate == threshold:
        return "-"
    trials = stops(Gate(threshold), [rate] * 10, 2000, 1000).trials
    return "{:,.0f} / {:,.0f}".format(*np.percentile(trials, [50, 90], method="higher"))


def tables() -> Tables:
    runs = 10_000
    rows: list[Sequence[Any]] = []
    for name, (gate, rates, outages) in AT_THRESHOLD.items():
        ended = stops(gate, rates, 2000 // len(rates), runs, outages)
        rows.append((name, ended.passes.mean(), ended.fails.mean()))
    one, every = (stops(gate, rates, 2000 // len(rates), runs) for gate, rates in AT_FLOOR)
    rows.append(("1 case of 5 at a floor of 70%", one.passes.mean(), one.fails.mean()))
    rows.append(("10 cases at a floor and threshold of 70%", every.passes.mean(), every.fails.mean()))
    yield f"At the threshold, up to 2,000 trials ({runs:,} runs a row)", ["Agent", "Pass", "Fail"], rows

    rows = []
    for rate in (0.5, 0.7, 0.8, 0.9, 0.95):
        ended = stops(Gate(0.8), [rate] * 10, 100, runs)
        figures = ended.passes.mean(), ended.fails.mean(), *coverage_after_stop(rate, runs)
        rows.append((f"{rate:.0%}", f"{ended.trials.mean():.0f}", *figures))
    head = ["True rate", "Mean trials", "Pass", "Fail", "Coverage", "Coverage of a fixed-length interval"]
    yield f"Threshold 80%, 10 cases, a ceiling of 100 ({runs:,} runs a row)", head, rows

    truths: Sequence[float] = (0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99, 1.0)
    yield (
        "Trials to a verdict on 10 cases: median / 90th percentile (1,000 runs a cell)",
        ["Threshold", *(f"{rate:.0%}" for rate in truths)],
        ((f"{bar:.0%}", *(_power(bar, rate) for rate in truths)) for bar in (0.7, 0.8, 0.9, 0.95)),
    )
    truths = (0.7, 0.75, 0.85, 0.9)
    yield (
        "Settled by trials_needed more, after 10 cases of 5 trials (500 inconclusive runs a cell)",
        ["Gate", *(f"{rate:.0%}" for rate in truths)],
        (
            (name, *(settled(gate, [rate] * 10, 5, 500) for rate in truths))
            for name, gate in (("80%", Gate(0.8)), ("80%, floor 50%", Gate(0.8, case_floor=0.5)))
        ),
    )
