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
    """``least`` and ``most`` count unknown outcomes against the variant, and in its favour.

    A worse variant runs on until that is clear enough to take it out of the leaders too.
    """
    return is_worse(most, leader_tail(variants)) | is_no_worse(least, margin)
