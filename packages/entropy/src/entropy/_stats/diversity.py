"""How varied a sample is, from the number of times that each distinct thing was seen."""

from collections.abc import Collection
from math import fsum, log, log2


def shannon_entropy(counts: Collection[int]) -> float:
    """The entropy of the sample, in bits."""
    n = sum(counts)
    return fsum(count / n * log2(n / count) for count in counts)


def corrected_entropy(counts: Collection[int]) -> float:
    """The entropy of the source, in bits, allowing for what the sample missed (Chao, Wang and Jost 2013)."""
    from scipy.special import digamma

    n = sum(counts)
    once, twice = (sum(count == times for count in counts) for times in (1, 2))
    seen = fsum(count / n * float(digamma(n) - digamma(count)) for count in counts)
    if once == 0 or (once == 1 and twice == 0):
        return seen / log(2)
    a = 2 * twice / ((n - 1) * once + 2 * twice) if twice else 2 / ((n - 1) * (once - 1) + 2)
    if a * n < 10:
        tail = (1 - a) ** (1 - n) * (-log(a) - fsum((1 - a) ** r / r for r in range(1, n)))
    else:  # the closed form cancels to noise here, and the series that it stands for converges fast
        tail = fsum((1 - a) ** (r + 1) / (n + r) for r in range(int(40 / a) + 1))
    return (seen + once / n * tail) / log(2)


def unseen_chance(counts: Collection[int]) -> float:
    """Good and Turing's chance that the next draw is new."""
    return sum(count == 1 for count in counts) / sum(counts)
