"""The false alarms, power and coverage of ``compare``."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from entropy import compare
from entropy._stats.means import difference_interval, relative_interval

from .agents import Rates, Tables, beta, fixed, results

MIXED = beta(1.4, 0.6, 20)


class Setting(NamedTuple):
    draw: Rates
    trials: tuple[Any, Any]
    change: Callable[[Any], Any] = np.array
    broken: float = 0.0  # the chance that a case never passes in the candidate
    outages: float = 0.0  # in the candidate
    paths: Sequence[float] = (0.7, 0.2, 0.1)  # in the candidate
    true_change: float | None = None  # on the population of cases


class Shares(NamedTuple):
    better: float
    worse: float
    regressed: float
    exits_1: float
    exits_0: float
    behavior: float
    covered: float
    covered_new: float | str


SAME = {
    "8 cases at 1, 1, 1, 1, 0, 0.55, 0.65 and 0.7, 10 trials": Setting(fixed(1, 1, 1, 1, 0, 0.55, 0.65, 0.7), (10, 10)),
    "20 cases, 10 trials": Setting(MIXED, (10, 10)),
    "The same, 10% outages on one side": Setting(MIXED, (10, 10), outages=0.1),
    "20 cases, 5 trials against 2 to 40": Setting(MIXED, (5, [2, 5, 10, 40] * 5)),
    "5 cases at 50%, 3 trials": Setting(fixed(*[0.5] * 5), (3, 3)),
    "1 case at 50%, 100 trials": Setting(fixed(0.5), (100, 100)),
    "100 cases, 1 trial": Setting(beta(1.4, 0.6, 100), (1, 1)),
}
CHANGED = {
    "2 cases, 5 trials, 100% to 70%": Setting(fixed(1, 1), (5, 5), lambda p: p * 0.7),
    "20 cases, 5 trials, 80% to 60%": Setting(fixed(*[0.8] * 20), (5, 5), lambda p: p - 0.2),
    "20 cases, 20 trials, each cut by 15%": Setting(MIXED, (20, 20), lambda p: p * 0.85, true_change=-0.105),
    "The same, 10 trials": Setting(MIXED, (10, 10), lambda p: p * 0.85, true_change=-0.105),
    "5 cases, 4 trials, each halved": Setting(beta(1.4, 0.6, 5), (4, 4), lambda p: p / 2, true_change=-0.35),
    "20 cases at 95%, 10 trials, each breaks with chance 10%": Setting(
        fixed(*[0.95] * 20), (10, 10), broken=0.1, true_change=-0.095
    ),
    "20 cases, 10 trials, 100% to 97%": Setting(fixed(*[1.0] * 20), (10, 10), lambda p: p * 0.97),
    "1 of 20 cases at 95% falls to 10%, 10 trials": Setting(
        fixed(*[0.95] * 20), (10, 10), lambda p: np.append(0.1, p[1:])
    ),
    "1 of 27 cases at 100% falls to 0%, 10 trials": Setting(
        fixed(*[1.0] * 27), (10, 10), lambda p: np.append(0, p[1:])
    ),
    "100% and 0% both go to 50%, 100 trials against 5": Setting(fixed(1, 0), (100, 5), lambda p: np.full(2, 0.5)),
    "20 cases, 10 trials, a path goes from 10 to 30%": Setting(MIXED, (10, 10), paths=(0.5, 0.2, 0.3)),
}


def shares(setting: Setting, runs: int) -> Shares:
    rng, seen = np.random.default_rng(1), []
    for _ in range(runs):
        before = setting.draw(rng)
        after = setting.change(before) * (rng.random(len(before)) >= setting.broken)
        found = compare(
            results(rng, before, setting.trials[0]),
            results(rng, after, setting.trials[1], setting.outages, setting.paths),
        )
        truth = np.mean(after - before)
        seen.append(
            (
                found.status == "better",
                found.status == "worse",
                bool(found.regressed_cases),
                (verdict := found.verdict()).status == "fail",
                verdict.status == "pass",
                found.behavior_changed,
                found.ci[0] <= truth <= found.ci[1],
                found.ci_new_cases[0] <= (setting.true_change or 0) <= found.ci_new_cases[1],
            )
        )
    means = Shares(*np.mean(seen, axis=0).tolist())
    return means._replace(covered_new="-") if setting.true_change is None else means


# The number of cases, and each one's trials in the two runs.
SIZES = {
    "20 cases, 10 trials": (20, 10, 10),
    "3 cases, 4 trials": (3, 4, 4),
    "1 case, 30 trials": (1, 30, 30),
    "30 cases, 1 trial": (30, 1, 1),
    "20 cases, 20 trials against 3": (20, 20, 3),
}


def over_limit(size: tuple[int, int, int], rise: float, medians: bool, runs: int) -> float:
    """How often a log-normal cost, or median latency, that rose by this share is shown to be over a limit of 20%."""
    rng, (cases, *trials), over = np.random.default_rng(1), size, 0
    for _ in range(runs):
        scale = rng.lognormal(0, 0.5, (cases, 1))
        before, after = (scale * rng.lognormal(0, 0.5, (cases, min(trials) if medians else n)) for n in trials)
        interval = relative_interval(list(zip(before, after * (1 + rise), strict=True)), False, medians)
        over += interval is not None and interval[0] > 0.2
    return over / runs


def score_alarms(size: tuple[int, int, int], runs: int, scores: int = 5) -> float:
    """How often any of some marks from 1 to 5, which did not change, is shown to have."""
    rng, (cases, *trials), alarms = np.random.default_rng(1), size, 0
    for _ in range(runs):
        intervals = []
        for chances in rng.beta(3, 1, (scores, cases, 1)):
            before, after = (1 + rng.binomial(4, chances, (cases, n)) for n in trials)
            intervals.append(difference_interval(list(zip(before, after, strict=True)), False, 0.025 / scores))
        alarms += any(not low <= 0 <= high for low, high in filter(None, intervals))
    return alarms / runs


def tables() -> Tables:
    runs, head = 1000, ["Runs", "Better", "Worse", "A regressed case", "Exit 1", "Exit 0", "Behaviour changed"]
    yield (
        f"An agent against itself ({runs:,} comparisons a row)",
        head,
        ((name, *shares(setting, runs)[:6]) for name, setting in SAME.items()),
    )
    yield (
        f"A real change ({runs:,} comparisons a row)",
        [*head, "Coverage", "On new cases"],
        ((name, *shares(setting, runs)) for name, setting in CHANGED.items()),
    )
    runs = 2000
    yield (
        f"Limits of 20%, and five scores ({runs:,} comparisons a cell)",
        ["Runs", "Cost up 20%", "Cost up 50%", "Latency up 20%", "Latency up 50%", "Any unchanged score moved"],
        (
            (
                name,
                *(over_limit(size, rise, medians, runs) for medians in (False, True) for rise in (0.2, 0.5)),
                score_alarms(size, runs),
            )
            for name, size in SIZES.items()
        ),
    )
