"""How each figure of a ``Results`` is worked out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from math import fsum
from typing import Any

from entropy_core.trials.about import RunInfo
from entropy_core.trials.trial import Trial, Usage

from .._stats import diversity, rates
from .behavior import behavior_key
from .intervals import both_ways, interval_of_counts, success_interval
from .outcomes import may_have_passed, surely_passed

_STATUS_COUNTS = {
    "passed": "passed",
    "failed": "failed",
    "errors": "error",
    "timeouts": "timeout",
    "check_errors": "check_error",
}
_MOST_PATHS = 300  # the cost of path_distance grows with the square of this
KEYS = (
    "total",
    *_STATUS_COUNTS,
    "provider_errors",
    "retries",
    "undecided",
    "redrawn",
    "success_rate",
    "success_rate_at_most",
    "success_rate_ci",
    "success_rate_ci_new_cases",
    "behavioral_entropy",
    "behavioral_entropy_corrected",
    "path_entropy",
    "path_distance",
    "argument_entropy",
    "answer_entropy",
    "unseen_behavior_chance",
    "input_tokens",
    "output_tokens",
    "cost",
    "latency_p50_ms",
    "latency_p95_ms",
)


class CaseTally:
    """The counts of one case that the figures are made from."""

    def __init__(self, trials: Sequence[Trial], graded: bool, groups: Mapping[str, str]) -> None:
        self.trials, self.graded, self.groups = trials, graded, groups

    @cached_property
    def statuses(self) -> Counter[str]:
        return Counter([trial.status for trial in self.trials])

    @cached_property
    def keys(self) -> list[Hashable | None]:
        """Each trial's behaviour. One that failed never shares it with one that passed, whatever else is alike."""
        keyed = [(behavior_key(trial, self.graded, self.groups), trial) for trial in self.trials]
        passing = {key for key, trial in keyed if trial.passed} - {None}
        return [
            key if key not in passing or trial.passed or trial.undecided else (key, "failed") for key, trial in keyed
        ]

    @cached_property
    def behaviors(self) -> Collection[int]:
        return tuple(Counter([key for key in self.keys if key is not None]).values())

    def distinct(self, part: Callable[[Any], Hashable]) -> Collection[int]:
        """How often each value of one part of the signature was seen."""
        found: Counter[Hashable] = Counter()
        for signature, count in self._signatures.items():
            if signature.answer is not None:
                found[part(signature)] += count
        return found.values()

    @cached_property
    def _signatures(self) -> Counter[Any]:
        return Counter([trial.facts.signature for trial in self.trials])

    @cached_property
    def path_distance(self) -> float | None:
        if len(counted := self.distinct(lambda signature: signature.path)) < 2:
            return 0.0 if sum(counted) > 1 else None
        paths = [trial.path for trial in self.trials if trial.facts.signature.answer is not None]
        counts = Counter(paths)
        if len(counts) > _MOST_PATHS:
            counts = Counter(paths[n * len(paths) // _MOST_PATHS] for n in range(_MOST_PATHS))
        return diversity.mean_edit_distance(counts) if len(counts) > 1 else 0.0

    @property
    def at_ceiling(self) -> bool:
        return max(self.behaviors, default=0) == 1


class Figures:
    """The figures of some cases, each worked out when it is first asked for."""

    def __init__(self, cases: Iterable[CaseTally], run: RunInfo) -> None:
        self._cases = [case for case in cases if case.trials]
        self._run = run

    def get(self, key: str) -> Any:
        if key in _STATUS_COUNTS:
            return sum(case.statuses[_STATUS_COUNTS[key]] for case in self._cases)
        value = getattr(self, key)
        return list(value) if isinstance(value, tuple) else value

    @cached_property
    def trials(self) -> tuple[Trial, ...]:
        return tuple([trial for case in self._cases for trial in case.trials])

    @cached_property
    def counts(self) -> rates.Counts:
        return [(sum(map(surely_passed, case.trials)), len(case.trials)) for case in self._cases]

    @cached_property
    def _counts_at_most(self) -> rates.Counts:
        return [(sum(map(may_have_passed, case.trials)), len(case.trials)) for case in self._cases]

    @property
    def total(self) -> int:
        return len(self.trials)

    @cached_property
    def provider_errors(self) -> int:
        return sum(trial.provider_error for trial in self.trials if trial.status == "error")

    @cached_property
    def retries(self) -> int:
        return sum([trial.retries for trial in self.trials])

    @cached_property
    def undecided(self) -> int:
        return sum([trial.undecided for trial in self.trials if not trial.passed])

    @cached_property
    def redrawn(self) -> int:
        return sum([trial.redrawn for trial in self.trials])

    @cached_property
    def success_rate(self) -> float | None:
        return rates.mean_rate(self.counts) if self.counts else None

    @cached_property
    def success_rate_at_most(self) -> float | None:
        return rates.mean_rate(self._counts_at_most) if self.counts else None

    @cached_property
    def success_rate_ci(self) -> rates.Interval:
        if self.success_rate is None:
            return 0.0, 1.0
        return success_interval([case.trials for case in self._cases], self.counts, self._counts_at_most, self._run)

    def pass_hat_k_ci(self, k: int) -> rates.Interval:
        if k == 1:
            return self.success_rate_ci
        return both_ways(
            self.counts, self._counts_at_most, lambda counts: interval_of_counts(rates.in_blocks(counts, k), self._run)
        )

    @cached_property
    def success_rate_ci_new_cases(self) -> rates.Interval:
        if not self.counts:
            return 0.0, 1.0
        low, high = both_ways(self.counts, self._counts_at_most, rates.new_cases_interval)
        return min(low, self.success_rate_ci[0]), max(high, self.success_rate_ci[1])

    def _mean(
        self, estimate: Callable[[Collection[int]], float], counts: Callable[[CaseTally], Collection[int]]
    ) -> float | None:
        values = [estimate(seen) for case in self._cases if (seen := counts(case))]
        return fsum(values) / len(values) if values else None

    @cached_property
    def behavioral_entropy(self) -> float | None:
        return self._mean(diversity.shannon_entropy, lambda case: case.behaviors)

    @cached_property
    def behavioral_entropy_corrected(self) -> float | None:
        return self._mean(diversity.corrected_entropy, lambda case: case.behaviors)

    @cached_property
    def unseen_behavior_chance(self) -> float | None:
        return self._mean(diversity.unseen_chance, lambda case: case.behaviors)

    @cached_property
    def path_entropy(self) -> float | None:
        return self._mean(diversity.shannon_entropy, lambda case: case.distinct(lambda s: s.path))

    @cached_property
    def path_distance(self) -> float | None:
        known = [case.path_distance for case in self._cases if case.path_distance is not None]
        return fsum(known) / len(known) if known else None

    @cached_property
    def argument_entropy(self) -> float | None:
        return self._mean(diversity.shannon_entropy, lambda case: case.distinct(lambda s: (s.path, s.arguments)))

    @cached_property
    def answer_entropy(self) -> float | None:
        return self._mean(
            diversity.shannon_entropy, lambda case: case.distinct(lambda s: case.groups.get(s.answer, s.answer))
        )

    @cached_property
    def _usages(self) -> list[Usage]:
        return [trial.facts.usage for trial in self.trials if trial.facts.usage.calls]

    def _spent(self, part: str, add: Callable[[list[Any]], Any]) -> Any:
        parts = [getattr(usage, part) for usage in self._usages]
        return add(parts) if parts and None not in parts else None

    @cached_property
    def input_tokens(self) -> Any:
        return self._spent("input_tokens", sum)

    @cached_property
    def output_tokens(self) -> Any:
        return self._spent("output_tokens", sum)

    @cached_property
    def cost(self) -> Any:
        return self._spent("cost", fsum)

    @cached_property
    def _latencies(self) -> list[float | None]:
        import numpy as np

        known = [t.latency_ms for t in self.trials if t.latency_ms is not None and t.facts.signature.answer is not None]
        return list(map(float, np.percentile(known, [50, 95]))) if known else [None, None]

    @property
    def latency_p50_ms(self) -> float | None:
        return self._latencies[0]

    @property
    def latency_p95_ms(self) -> float | None:
        return self._latencies[1]
