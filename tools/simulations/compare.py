"""The false alarms, power and coverage of ``compare``."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from entropy import compare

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
    behavior: float
    covered: float
    covered_new: float | str


SAME = {
    "20 cases, 10 trials": Setting(MIXED, (10, 10)),
    "The same, 10% outages on one side": Setting(MIXED, (10, 10), outages=0.1),
    "20 cases, 5 trials against 2 to 40": Setting(MIXED, (5, [2, 5, 10, 40] * 5)),
    "5 cases at 50%, 3 trials": Setting(fixed(*[0.5] * 5), (3, 3)),
    "1 case at 50%, 100 trials": Setting(fixed(0.5), (100, 100)),
    "100 cases, 1 trial": Setting(beta(1.4, 0.6, 100), (1, 1)),
}
CHANGED = {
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
                found.behavior_changed,
                found.ci[0] <= truth <= found.ci[1],
                found.ci_new_cases[0] <= (setting.true_change or 0) <= found.ci_new_cases[1],
            )
        )
    means = Shares(*np.mean(seen, axis=0).tolist())
    return means._replace(covered_new="-") if setting.true_change is None else means


def tables() -> Tables:
    runs, head = 1000, ["Runs", "Better", "Worse", "A regressed case", "Behaviour changed"]
    yield (
        f"An agent against itself ({runs:,} comparisons a row)",
        head,
        ((name, *shares(setting, runs)[:4]) for name, setting in SAME.items()),
    )
    yield (
        f"A real change ({runs:,} comparisons a row)",
        [*head, "Coverage", "On new cases"],
        ((name, *shares(setting, runs)) for name, setting in CHANGED.items()),
    )
