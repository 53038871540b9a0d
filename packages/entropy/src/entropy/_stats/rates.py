"""Success rates over cases, and their intervals. A case is a pair (passed, total)."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from math import comb, fsum

Counts = Sequence[tuple[int, int]]
Interval = tuple[float, float]
TAIL = 0.025


def mean_rate(cases: Counts) -> float:
    """Summed exactly, so that 9 passes of 10 in every case is 0.9 and not a hair under it."""
    by_total: Counter[int] = Counter()
    for passed, total in cases:
        by_total[total] += passed
    return float(sum(Fraction(passed, total) for total, passed in by_total.items()) / len(cases))


def effective_trials(cases: Counts) -> float:
    """The number of trials of one case that would pin down the mean over cases as well as these do."""
    return len(cases) ** 2 / fsum(1 / total for _, total in cases)


def fewest_trials(cases: Counts) -> int:
    """The least that ``effective_trials`` may be worth, which is when only the case with the fewest trials varies."""
    return len(cases) * min(total for _, total in cases)


def clopper_pearson(rate: float, trials: float) -> Interval:
    """The exact 95% interval. ``trials`` need not be whole."""
    from scipy.special import betaincinv

    passed, failed = rate * trials, (1 - rate) * trials
    low = float(betaincinv(passed, failed + 1, TAIL)) if passed > 0 else 0.0
    high = float(betaincinv(passed + 1, failed, 1 - TAIL)) if failed > 0 else 1.0
    return low, high


def these_cases_interval(cases: Counts) -> Interval:
    """95% interval for the mean success rate of these very cases."""
    return clopper_pearson(mean_rate(cases), effective_trials(cases))


def unseen_share(cases: int) -> float:
    """The share of a population that this many draws miss altogether one time in forty."""
    return float(1 - TAIL ** (1 / cases))


def korn_graubard(cases: Counts) -> Interval:
    """Clopper and Pearson's interval on as many trials as the cases' variance is worth (Korn and Graubard 1998)."""
    from scipy.special import stdtrit

    m, rate = len(cases), mean_rate(cases)
    if m == 1:
        return 0.0, 1.0
    if rate in (0, 1):
        return clopper_pearson(rate, m)
    trials = effective_trials(cases)
    variance = fsum((passed / total - rate) ** 2 for passed, total in cases) / (m * (m - 1))
    clustered = min(trials, rate * (1 - rate) / variance) if variance > 0 else trials
    degrees = float(stdtrit(max(trials - 1, 1), TAIL) / stdtrit(m - 1, TAIL)) ** 2
    return clopper_pearson(rate, clustered * min(degrees, 1.0))


def new_cases_interval(cases: Counts) -> Interval:
    """95% interval for the rate on the population that the cases were drawn from."""
    (low, high), rate = korn_graubard(cases), mean_rate(cases)
    # Few cases can all miss a kind that always fails, or always passes, and their variance then says nothing of it.
    seen = 1 - unseen_share(len(cases))
    return min(low, rate * seen), max(high, 1 - (1 - rate) * seen)


def pass_hat_k(passed: int, total: int, k: int) -> float:
    """Chance that k trials, drawn without replacement, all pass."""
    return comb(passed, k) / comb(total, k)


def pass_at_k(passed: int, total: int, k: int) -> float:
    """Chance that at least one of k trials, drawn without replacement, passes."""
    return 1 - pass_hat_k(total - passed, total, k)
