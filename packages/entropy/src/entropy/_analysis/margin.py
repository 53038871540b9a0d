"""When an experiment with a margin has learned enough about a variant."""

from typing import Any, Literal

from .._stats.paired import Flips, has_risen
from .._stats.rates import TAIL

MarginVerdict = Literal["worse", "no_worse", "inconclusive"]


def leader_tail(variants: int) -> float:
    """The 5% of false alarms, shared among all the ways in which one variant could be called worse than another."""
    return 2 * TAIL / (variants * (variants - 1))


def is_worse(most: Flips, tail: float = TAIL) -> Any:
    return has_risen(*most.reversed(), 0.0, tail)


def is_no_worse(least: Flips, margin: float) -> Any:
    return has_risen(*least, -margin)


def is_settled(least: Flips, most: Flips, margin: float, variants: int) -> Any:
    """Whether a variant can stop, because it is shown to be worse than the first, or no worse by the margin.

    ``least`` counts unknown outcomes against the variant, and ``most`` in its favour. A worse variant runs on until the
    evidence is also enough to take it out of the leaders.
    """
    return is_worse(most, leader_tail(variants)) | is_no_worse(least, margin)
