"""The change in a measured figure, such as cost, averaged over cases. A case is two lists of values: (before, after).

With ``paired``, the two lists of a case are aligned, and the values of a pair need not be independent.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import exp, sqrt
from statistics import fmean
from typing import Any

from .rates import TAIL, Interval, unseen_share

Values = Sequence[tuple[Sequence[float], Sequence[float]]]


def difference_interval(cases: Values, paired: bool, tail: float = TAIL) -> Interval | None:
    """Welch's interval for the change in the mean over cases, or ``None`` if there is too little to tell the noise by.

    A few values that all agree do not show that there is no noise. So it leaves out 0 only if the change is also
    large beside what shuffling the values between the runs would give.
    """
    from scipy.special import ndtri

    blocks = list(_blocks(cases))
    change = float(sum((b.mean(1) - a.mean(1)).sum() for a, b in blocks))
    if (margin := _margin(blocks, paired, False, tail)) is None:
        return None
    low, high = (change - margin) / len(cases), (change + margin) / len(cases)
    shuffled = sum(_shuffled_variance(a, b, paired) for a, b in blocks)
    return (low, high) if abs(change) > -ndtri(tail) * sqrt(shuffled) else (min(low, 0.0), max(high, 0.0))


def mean_interval(cases: Sequence[Sequence[float]]) -> Interval | None:
    """Welch's 95% interval for the mean over cases of one run's values, or ``None`` if there is only one value."""
    blocks = list(_blocks([([0.0] * len(values), values) for values in cases]))  # as a change from nothing
    if (margin := _margin(blocks, True, False, TAIL)) is None:
        return None
    mean = fmean(map(fmean, cases))
    if all(min(values) == max(values) for values in cases) and any(len(values) > 1 for values in cases):
        # Values that agree within each case do not show that there is no noise: a rare one may have been missed.
        firsts = [values[0] for values in cases]
        margin = max(margin, unseen_share(sum(map(len, cases))) * (max(firsts) - min(firsts)) * len(cases))
    return mean - margin / len(cases), mean + margin / len(cases)


def relative_interval(cases: Values, paired: bool, medians: bool) -> Interval | None:
    """95% interval for the change as a share of the first figure: Welch's, on the log of their ratio."""
    import numpy as np

    blocks = list(_blocks(cases))
    middle = np.median if medians else np.mean
    before, after = (float(sum(middle(block[side], axis=1).sum() for block in blocks)) for side in (0, 1))
    if not before > 0:
        return None
    if not after > 0:
        return -1.0, -1.0
    margin = _margin([(a / before, b / after) for a, b in blocks], paired, medians, TAIL)
    return None if margin is None else (after / before * exp(-margin) - 1, after / before * exp(margin) - 1)


def _blocks(cases: Values) -> Iterator[tuple[Any, Any]]:
    """The cases that have the same numbers of values, as two arrays with a row for each case."""
    import numpy as np

    by_shape = defaultdict(list)
    for before, after in cases:
        by_shape[len(before), len(after)].append((before, after))
    for alike in by_shape.values():
        yield np.array([a for a, _ in alike], float), np.array([b for _, b in alike], float)


def _margin(blocks: Sequence[tuple[Any, Any]], paired: bool, medians: bool, tail: float) -> float | None:
    """The margin of error of the sum of the cases' changes, with Satterthwaite's degrees of freedom."""
    import numpy as np
    from scipy.special import stdtrit

    parts: list[tuple[Any, int]] = []  # variances, and the degrees of freedom of each
    lone: list[float] = []  # the changes of cases with one value, whose noise shows only between cases
    for a, b in blocks:
        if min(a.shape[1], b.shape[1]) == 1:
            lone += (b.mean(1) - a.mean(1)).tolist()
        elif paired:
            variances = _paired_median_variance(a, b) if medians else _mean_variance(b - a)
            parts.append((variances, a.shape[1] - 1))
        else:
            parts += [(_median_variance(x) if medians else _mean_variance(x), x.shape[1] - 1) for x in (a, b)]
    if len(lone) > 1:
        parts.append((np.var(lone, ddof=1, keepdims=True) * len(lone), len(lone) - 1))
    elif not parts:
        return None
    elif lone:
        parts.append((np.square(lone), 1))
    variance = float(sum(variances.sum() for variances, _ in parts))
    if not variance > 0:
        return 0.0
    degrees = 1 / sum(np.square(variances / variance).sum() / freedom for variances, freedom in parts)
    return -float(stdtrit(degrees, tail)) * sqrt(variance)


def _mean_variance(rows: Any) -> Any:
    return rows.var(1, ddof=1) / rows.shape[1]


def _median_variance(rows: Any) -> Any:
    """Maritz and Jarrett's estimate (1978), which is what resampling each row without end would give."""
    import numpy as np
    from scipy.special import betainc

    n = rows.shape[1]
    weights = np.diff(betainc((n + 1) / 2, (n + 1) / 2, np.arange(n + 1) / n))
    ordered = np.sort(rows)
    return np.maximum(np.square(ordered - (ordered @ weights)[:, None]) @ weights, _mean_variance(rows) * (n == 2))


def _paired_median_variance(a: Any, b: Any) -> Any:
    """The variance of the difference of two paired medians.

    Their correlation is estimated from which side of its median each value is on, and is used only if it is negative,
    which widens the interval.
    """
    import numpy as np

    sides = np.sign(a - np.median(a, 1, keepdims=True)) * np.sign(b - np.median(b, 1, keepdims=True))
    first, second = _median_variance(a), _median_variance(b)
    return first + second - 2 * np.minimum(sides.mean(1), 0) * np.sqrt(first * second)


def _shuffled_variance(a: Any, b: Any, paired: bool) -> float:
    import numpy as np

    if paired:
        return float(np.square(b - a).sum()) / int(a.shape[1]) ** 2
    return float(np.hstack([a, b]).var(1, ddof=1).sum() * (1 / a.shape[1] + 1 / b.shape[1]))
