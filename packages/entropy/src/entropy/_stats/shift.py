"""Whether two runs draw from the same distributions. A case is a list of (before, after) counts, one for each kind."""

from collections.abc import Sequence
from typing import Any

from .exact import ALPHA, corrected_fisher

Table = Sequence[tuple[int, int]]
_SHUFFLES = 499


def find_shift(tables: Sequence[Table]) -> tuple[bool, list[int]]:
    """Whether any case's distribution moved, and the positions of the cases where that shows on its own.

    Half of the 5% goes to a large move in one case, and half to small moves in many.
    """
    pooled = [_pooled(table) for table in tables]
    owners, pairs = [], []
    for position, table in enumerate(pooled):
        before, after = sum(b for b, _ in table), sum(a for _, a in table)
        for b, a in table if len(table) > 2 else table[:1]:  # of two kinds, one mirrors the other
            pairs += [((b, before), (a, after)), ((a, after), (b, before))]
            owners += [position, position]
    moved = sorted({owner for owner, p in zip(owners, corrected_fisher(pairs), strict=True) if p < ALPHA / 2})
    return bool(moved) or _permutation_p(sorted(filter(None, pooled))) < ALPHA / 2, moved


def _pooled(table: Table) -> list[tuple[int, int]]:
    """The table with the kinds seen once as one kind, or nothing if it cannot show a move."""
    kinds = [kind for kind in table if sum(kind) > 1]
    if once := [kind for kind in table if sum(kind) == 1]:
        kinds.append((sum(b for b, _ in once), sum(a for _, a in once)))
    informative = len(kinds) > 1 and any(b for b, _ in kinds) and any(a for _, a in kinds)
    return sorted(kinds) if informative else []


def _permutation_p(tables: Sequence[Table]) -> float:
    """How often shuffling each case's trials between the runs gives as large a sum of Pearson's statistics."""
    import numpy as np

    rng = np.random.default_rng(0)
    sums: Any = np.zeros(1 + _SHUFFLES)
    for table in tables:
        before, after = np.array(table).T
        totals, share = before + after, before.sum() / (before.sum() + after.sum())
        counts = np.vstack([before, rng.multivariate_hypergeometric(totals, before.sum(), _SHUFFLES)])
        sums += (counts - totals * share) ** 2 @ (1 / (totals * share * (1 - share)))
    return float(np.mean(sums >= sums[0] * (1 - 1e-9)))
